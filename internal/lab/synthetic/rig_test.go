package synthetic

import (
	"context"
	"crypto/ed25519"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"time"

	"pgregory.net/rapid"

	"github.com/dungeonq/dungeonq/internal/audit/record"
	"github.com/dungeonq/dungeonq/internal/base/secret"
	"github.com/dungeonq/dungeonq/internal/respond/target"
)

// A tester is a test or one run of a property.
type tester interface {
	rapid.TB
	Cleanup(func())
	Context() context.Context
}

// A rig is an origin behind a real TLS server, with a clock that the test moves
// and a place for faults between the two.
type rig struct {
	t      tester
	dir    string
	key    ed25519.PrivateKey
	clock  atomic.Int64 // epoch milliseconds
	origin atomic.Pointer[Origin]
	faults atomic.Pointer[faults]
	server *httptest.Server
	client *Client
	target *Target
}

// faults stand in for the origin, by path.
type faults map[string]http.HandlerFunc

func newRig(t tester, dir string) *rig {
	r := &rig{t: t, dir: dir, key: ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))}
	r.clock.Store(1_800_000_000_000)
	r.fail(nil)
	r.reopen()
	r.server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if fault := (*r.faults.Load())[req.URL.Path]; fault != nil {
			fault(w, req)
			return
		}
		r.origin.Load().ServeHTTP(w, req)
	}))
	r.server.Config.ErrorLog = log.New(io.Discard, "", 0)
	r.server.StartTLS()
	t.Cleanup(r.server.Close)
	var err error
	r.client, err = NewClient(r.server.URL, r.server.Client(), dir)
	r.must(err)
	r.client.Timeout = time.Minute // a loaded machine is no fault
	r.target = NewTarget(Name, r.client, r.key, 1)
	return r
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) now() time.Time          { return time.UnixMilli(r.clock.Load()) }
func (r *rig) advance(d time.Duration) { r.clock.Add(d.Milliseconds()) }
func (r *rig) fail(f faults)           { r.faults.Store(&f) }

func (r *rig) open(name string) (*Origin, error) {
	return OpenOrigin(r.dir, r.key.Public().(ed25519.PublicKey), r.now, name)
}

func (r *rig) reopen() {
	o, err := r.open(Name)
	r.must(err)
	r.origin.Store(o)
}

func (r *rig) manifest(generation int64) record.Manifest {
	return record.Manifest{
		SchemaVersion: record.ManifestVersion, Profile: record.Synthetic, RequestID: secret.ID("request"),
		Effect: record.Rotate, Target: Name, ExpectedGeneration: generation, MaxEffects: 1, ApprovalsNeeded: 1,
		ExpiresAt: r.now().Add(record.ManifestLife).UnixMilli(),
	}
}

func (r *rig) permit(m record.Manifest) permit {
	signature, err := record.Sign(r.key, permitVersion, m)
	r.must(err)
	return permit{m, signature}
}

func (r *rig) claim(generation int64) target.Claim {
	return target.Claim{Manifest: r.manifest(generation), DecoyKey: secret.Token(), Progress: memory{}}
}

func (r *rig) wantGeneration(want int64) {
	r.t.Helper()
	if got, err := r.client.Generation(r.t.Context()); err != nil || got != want {
		r.t.Fatalf("generation %d, %v; want %d", got, err, want)
	}
}

func (r *rig) wantStatus(c target.Claim, want target.ApplyStatus) {
	r.t.Helper()
	if got, err := r.target.Lookup(r.t.Context(), c); err != nil || got != want {
		r.t.Fatalf("landing %d, %v; want %d", got, err, want)
	}
}

func dropRequest(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

func (r *rig) dropReply(_ http.ResponseWriter, req *http.Request) {
	r.origin.Load().ServeHTTP(httptest.NewRecorder(), req)
	panic(http.ErrAbortHandler)
}

// stall answers nothing until the client gives up.
func stall(_ http.ResponseWriter, req *http.Request) {
	_, _ = io.Copy(io.Discard, req.Body) // only then does the server notice a client leave
	<-req.Context().Done()
	panic(http.ErrAbortHandler)
}

type memory map[string]secret.Value

func (m memory) Load(step string) (secret.Value, bool) {
	v, ok := m[step]
	return v, ok
}

func (m memory) Save(_ context.Context, _, step string, v secret.Value) error {
	m[step] = v
	return nil
}
