package auth

import (
	"context"
	"time"

	"github.com/dungeonq/dungeonq/internal/record"
	"github.com/dungeonq/dungeonq/internal/store"
)

const freshFor = time.Minute

// Fresh means that a signed-in person has just proved themselves again, for
// one manifest. Only [People.Reauthenticate] makes one; the zero Fresh is refused.
type Fresh struct {
	session Session
	digest  string
	method  string
	at      time.Time
}

// Reauthenticate checks proof for the manifest with this digest.
func (p *People) Reauthenticate(ctx context.Context, s Session, proof Proof, digest string) (Fresh, error) {
	var f Fresh
	err := p.prove(ctx, s, proof, digest, func(tx *store.Tx, method string) error {
		f = Fresh{session: s, digest: digest, method: method, at: tx.Now}
		return nil
	})
	if err != nil {
		return Fresh{}, err
	}
	return f, nil
}

// Approval returns f as consent to digest, if it was made for that digest, a
// moment ago, by someone who is still a signed-in Owner.
func (f Fresh) Approval(tx *store.Tx, digest string) (record.Approval, error) {
	name, err := f.session.Authorize(tx, Decide)
	if err != nil {
		return record.Approval{}, err
	}
	if f.digest != digest || tx.Now.Sub(f.at).Abs() > freshFor {
		return record.Approval{}, ErrFailed
	}
	return record.Approval{UserID: f.session.member.ID, Username: name, Method: f.method, At: tx.Millis()}, nil
}

// prove judges a proof given inside a session, and runs then if it holds.
func (p *People) prove(ctx context.Context, s Session, proof Proof, digest string, then func(tx *store.Tx, method string) error) error {
	live := func(tx *store.Tx, method string) error {
		if _, err := s.Authorize(tx, Read); err != nil {
			return err
		}
		return then(tx, method)
	}
	if proof.Passkey != nil {
		return p.assert(ctx, reauthenticationFailed, s, digest, proof.Passkey,
			func(tx *store.Tx, _ Member) error { return live(tx, byPasskey) })
	}
	who, err := store.One(p.db.Read(ctx), (*account).columns, `SELECT `+accountColumns+` FROM member WHERE id = $1`, s.member.ID)
	if err != nil {
		return store.Or(err, ErrSignIn)
	}
	a := attempt{who: who, proof: proof, source: s.source, lane: p.known, buckets: []bucket{s.bucket()}, failure: reauthenticationFailed}
	return p.try(ctx, a, live)
}

func (s Session) bucket() bucket { return bucket{"session " + s.hash, 5} }

// Authorize implements [Caller].
func (f Fresh) Authorize(r store.Reader, right Right) (string, error) {
	return f.session.Authorize(r, right)
}
