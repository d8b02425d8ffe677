package synthetic

import (
	"crypto/ed25519"
	"errors"
	"net/http"
	"regexp"
	"slices"
	"sync"
	"time"

	"github.com/dungeonq/dungeonq/internal/audit/record"
	"github.com/dungeonq/dungeonq/internal/base/canon"
	"github.com/dungeonq/dungeonq/internal/base/secret"
	"github.com/dungeonq/dungeonq/internal/base/web"
)

// An Origin is the service itself, to be served over TLS on loopback.
type Origin struct {
	name      string
	permitKey ed25519.PublicKey
	now       func() time.Time
	callers   identities

	mu      sync.Mutex // held from each decision until it is durable
	state   state
	storage storage
}

// OpenOrigin loads the origin in dir, or starts one at generation 0. It honours
// permits that permitKey signed for the target called name. Only one Origin may
// serve a directory at a time.
func OpenOrigin(dir string, permitKey ed25519.PublicKey, now func() time.Time, name string) (*Origin, error) {
	if len(permitKey) != ed25519.PublicKeySize {
		return nil, errors.New("the permit key is not an Ed25519 public key")
	}
	if err := createIfNew(dir); err != nil {
		return nil, err
	}
	callers, err := loadIdentities(dir)
	if err != nil {
		return nil, err
	}
	s, err := loadState(dir)
	if err != nil {
		return nil, err
	}
	return &Origin{name: name, permitKey: permitKey, now: now, callers: callers, state: s, storage: fileStorage{dir}}, nil
}

func (o *Origin) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	reply, err := o.answer(w, r)
	if err != nil {
		web.Refuse(w, err)
		return
	}
	web.Send(w, http.StatusOK, canon.JSON(reply))
}

func (o *Origin) answer(w http.ResponseWriter, r *http.Request) (any, error) {
	if err := (web.Site{}).CheckHostAndOrigin(r); err != nil {
		return nil, err
	}
	// The body is read first, so that a slow caller never holds the lock.
	body, err := web.Body(w, r, maxBody)
	if err != nil {
		return nil, err
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	latest, err := o.storage.latest(o.state)
	if err != nil {
		return nil, err
	}
	o.state = latest
	switch r.Method + " " + r.URL.Path {
	case "GET " + generationPath:
		return generationReply{o.state.generation()}, nil
	case "GET " + orderPath:
		return o.order(web.Bearer(r))
	case "POST " + acquirePath:
		return o.acquire(web.Bearer(r), body)
	case "POST " + rotatePath:
		return o.rotate(body)
	case "POST " + lookupPath:
		return o.lookup(web.Bearer(r), body)
	}
	return nil, web.ErrNotFound
}

func (o *Origin) order(key secret.Value) (*Order, error) {
	if !key.Equal(o.state.Key.Value) {
		return nil, ErrKeyRejected
	}
	return &Order{OrderID: OrderID, Quantity: Quantity, Generation: o.state.generation()}, nil
}

func (o *Origin) acquire(identity secret.Value, body []byte) (*acquisitionReply, error) {
	var a acquisition
	switch {
	case canon.Decode(body, &a) != nil || a.Consumer < 0:
		return nil, errEnvelope
	case !identity.Equal(o.callers.consumer(a.Consumer)):
		return nil, web.ErrToken
	case a.Consumer < o.state.generation():
		return nil, ErrConsumerFenced
	case a.Consumer > o.state.generation():
		return nil, errConsumerEarly
	}
	return &acquisitionReply{o.state.Key}, nil
}

func (o *Origin) rotate(body []byte) (*receipt, error) {
	var p permit
	if canon.Decode(body, &p) != nil {
		return nil, errEnvelope
	}
	m := p.Manifest
	if !record.Signed(o.permitKey, permitVersion, m, p.Signature) {
		return nil, errSignature
	}
	digest := m.Digest()
	if earlier := o.state.receipt(digest); earlier != nil {
		return earlier, nil // A permit that is sent again changes nothing.
	}
	now := o.now()
	switch {
	case m.SchemaVersion != record.ManifestVersion || m.Target != o.name || m.Effect != record.Rotate || m.MaxEffects != 1:
		return nil, errScope
	case m.ExpectedGeneration != o.state.generation():
		return nil, errGeneration
	case m.Expired(now) || slices.Contains(o.state.Closed, digest):
		return nil, errExpired
	}
	done := receipt{ManifestDigest: digest, Generation: m.ExpectedGeneration + 1, RotatedAt: now.UnixMilli()}
	next := o.state
	next.Key = apiKey{secret.Token()}
	next.Receipts = append(next.Receipts, done)
	if err := o.commit(next); err != nil {
		return nil, err
	}
	return &done, nil
}

var digestPattern = regexp.MustCompile(`^[0-9a-f]{64}$`)

func (o *Origin) lookup(identity secret.Value, body []byte) (*lookupReply, error) {
	if !identity.Equal(o.callers.reconciler()) {
		return nil, web.ErrToken
	}
	var l lookup
	if canon.Decode(body, &l) != nil || !digestPattern.MatchString(l.ManifestDigest) {
		return nil, errEnvelope
	}
	switch done := o.state.receipt(l.ManifestDigest); {
	case done != nil:
		return &lookupReply{Outcome: landed, Receipt: done}, nil
	case slices.Contains(o.state.Closed, l.ManifestDigest):
		return &lookupReply{Outcome: never}, nil
	// Manifest.Expired would be wrong here. It is also true of a permit whose expiry is too far
	// ahead of the clock, and such a permit becomes usable as time passes.
	case o.now().UnixMilli() < l.ExpiresAt && o.state.generation() <= l.ExpectedGeneration:
		return &lookupReply{Outcome: notYet}, nil
	}
	// The caller will act on NEVER, so it must stay true even if the clock goes back. It is stored before it is said.
	next := o.state
	next.Closed = append(next.Closed, l.ManifestDigest)
	if err := o.commit(next); err != nil {
		return nil, err
	}
	return &lookupReply{Outcome: never}, nil
}

// commit stores next, and only then makes it the current state. A write that fails may still have
// reached the disk. That is harmless, because no caller was told of it and the next write replaces it.
func (o *Origin) commit(next state) error {
	if err := o.storage.save(next); err != nil {
		return err
	}
	o.state = next
	return nil
}
