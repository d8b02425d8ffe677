package govern

import (
	"context"
	"crypto/ed25519"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/dungeonq/dungeonq/internal/alert"
	"github.com/dungeonq/dungeonq/internal/auth"
	"github.com/dungeonq/dungeonq/internal/journal"
	"github.com/dungeonq/dungeonq/internal/keys"
	"github.com/dungeonq/dungeonq/internal/record"
	"github.com/dungeonq/dungeonq/internal/secret"
	"github.com/dungeonq/dungeonq/internal/store"
	"github.com/dungeonq/dungeonq/internal/target"
	"github.com/dungeonq/dungeonq/internal/target/synthetic"
	"github.com/dungeonq/dungeonq/internal/testkit"
)

// A rig is a Control with a signed-in Owner, and origin A behind TLS and a place for faults.
type rig struct {
	*Control
	t       rapid.TB
	ctx     context.Context
	clock   testkit.Clock
	people  *auth.People
	owner   auth.Session
	proof   auth.Proof
	client  *synthetic.Client
	origin  http.Handler
	fault   atomic.Pointer[fault]
	permits atomic.Int64 // sent to A, whatever became of them
}

// A fault stands in for A: for permits alone, or for every request.
type fault struct {
	always bool
	serve  func(*rig, http.ResponseWriter, *http.Request)
}

var (
	down        = &fault{true, func(*rig, http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }}
	dropRequest = &fault{false, down.serve}
	dropReply   = &fault{false, func(r *rig, _ http.ResponseWriter, req *http.Request) {
		r.origin.ServeHTTP(httptest.NewRecorder(), req)
		panic(http.ErrAbortHandler)
	}}
	slowReply = &fault{false, func(r *rig, _ http.ResponseWriter, req *http.Request) {
		r.origin.ServeHTTP(httptest.NewRecorder(), req)
		_, _ = io.Copy(io.Discard, req.Body) // only then does the server notice a client leave
		<-req.Context().Done()
		panic(http.ErrAbortHandler)
	}}
)

func (r *rig) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	permit := req.URL.Path == "/rotations"
	if permit {
		r.permits.Add(1)
	}
	if f := r.fault.Load(); f != nil && (permit || f.always) {
		f.serve(r, w, req)
	} else {
		r.origin.ServeHTTP(w, req)
	}
}

func newRig(t *testing.T) *rig {
	r, dir := &rig{t: t, ctx: t.Context()}, t.TempDir()
	r.must(keys.Create(filepath.Join(dir, "key")))
	ring, err := keys.Load(filepath.Join(dir, "key"))
	r.must(err)
	r.origin, err = synthetic.OpenOrigin(dir, ring.Permits().Public().(ed25519.PublicKey), r.clock.Now, synthetic.Name)
	r.must(err)
	server := httptest.NewTLSServer(r)
	t.Cleanup(server.Close)
	r.client, err = synthetic.NewClient(server.URL, server.Client(), dir)
	r.must(err)
	r.client.Timeout = time.Minute // a loaded machine is no fault

	db := testkit.DB(t, r.clock.Now)
	r.people = auth.NewPeople(db, ring)
	first := r.people.Generate()
	testkit.Write(t, db, func(tx *store.Tx) {
		journal.Install(tx, journal.Installation{ID: "installation-1", Profile: record.Synthetic, KeyID: ring.ID()})
		auth.Found(tx, "owner", first)
	})
	r.proof = auth.Proof{Password: first.Password}
	r.owner = r.signIn("owner")
	r.Control = &Control{DB: db, Ring: ring}
	r.Control = r.start("here", 1)
	return r
}

// start does what a server does at start-up, with a target that needs so many approvals.
func (r *rig) start(instance string, approvals int) *Control {
	c := &Control{
		DB: r.DB, Ring: r.Ring, Outbox: alert.NewOutbox(r.DB), Instance: instance,
		Targets:  map[string]target.Target{synthetic.Name: synthetic.NewTarget(synthetic.Name, r.client, r.Ring.Permits(), approvals)},
		DecoyKey: func(store.Reader, string) (secret.Value, error) { return secret.Token(), nil },
	}
	r.write(func(tx *store.Tx) { c.Register(tx); c.Release(tx) })
	return c
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) write(fn func(*store.Tx)) {
	r.t.Helper()
	r.must(r.DB.Update(r.ctx, func(tx *store.Tx) error { fn(tx); return nil }))
}

func (r *rig) signIn(name string) auth.Session {
	grant, err := r.people.Login(r.ctx, auth.Login{Username: name, Proof: r.proof})
	r.must(err)
	s, err := r.people.Session(r.ctx, grant.Session, true)
	r.must(err)
	return s
}

// member signs in a new member, who has the Owner's password.
func (r *rig) member(name string, role auth.Role) auth.Session {
	r.write(func(tx *store.Tx) {
		tx.Swap(`INSERT INTO member (id, name, role, password) SELECT $1, $1, $2, password FROM member WHERE name = 'owner'`,
			name, string(role))
	})
	return r.signIn(name)
}

// is checks a move's result: r.is(state)(move).
func (r *rig) is(want record.State) func(record.Request, error) record.Request {
	return func(got record.Request, err error) record.Request {
		r.t.Helper()
		if err != nil || got.State != want || (got.Receipt != nil) != (want == record.Completed) {
			r.t.Fatalf("%v, %+v; want %s", err, got, want)
		}
		return got
	}
}

func (r *rig) refuses(want error) func(record.Request, error) {
	return func(got record.Request, err error) {
		r.t.Helper()
		if !errors.Is(err, want) {
			r.t.Fatalf("%v in %s; want %v", err, got.State, want)
		}
	}
}

func (r *rig) get(q record.Request) (record.Request, error) {
	return Get(r.DB.Read(r.ctx), q.ID, r.clock.Now())
}

func (r *rig) proposed() record.Request {
	return r.is(record.AwaitingHuman)(r.Propose(r.ctx, r.owner, Proposal{Target: synthetic.Name}))
}

func (r *rig) fresh(s auth.Session, digest string) auth.Fresh {
	f, err := r.people.Reauthenticate(r.ctx, s, r.proof, digest)
	r.must(err)
	return f
}

func (r *rig) approve(q record.Request) (record.Request, error) {
	return r.Approve(r.ctx, r.fresh(r.owner, q.ManifestDigest), q.ID, q.ManifestDigest)
}

func (r *rig) approved() record.Request { return r.is(record.Approved)(r.approve(r.proposed())) }

func (r *rig) apply(q record.Request) (record.Request, error) { return r.Apply(r.ctx, r.owner, q.ID) }

func (r *rig) reconcile(q record.Request) (record.Request, error) {
	return r.Reconcile(r.ctx, r.owner, q.ID)
}

// generations returns A's own generation, and the one that the database has counted.
func (r *rig) generations() (origin, counted int64) {
	defer r.fault.Store(r.fault.Swap(nil))
	origin, err := r.client.Generation(r.ctx)
	r.must(err)
	t, err := getTarget(r.DB.Read(r.ctx), synthetic.Name)
	r.must(err)
	return origin, t.Generation
}

func (r *rig) wantEffects(generation, permits int64) {
	r.t.Helper()
	if origin, counted := r.generations(); origin != generation || counted != generation || r.permits.Load() != permits {
		r.t.Fatalf("A is at %d, counted as %d, after %d permits; want %d after %d", origin, counted, r.permits.Load(), generation, permits)
	}
	_, err := journal.CheckChain(r.DB.Read(r.ctx))
	r.must(err)
}

// tend runs c's background work until the test ends.
func tend(t *testing.T, c *Control) {
	var running sync.WaitGroup
	running.Go(func() { c.Tend(t.Context()) })
	t.Cleanup(running.Wait)
}
