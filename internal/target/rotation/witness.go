package rotation

import (
	"context"
	"errors"
	"time"

	"github.com/dungeonq/dungeonq/internal/secret"
)

// A witness is a session of our own at one route, opened before any is ended. It stands for an
// intruder's, even one that idles inside a pooler where the server cannot list it. It is kept
// until it is seen to end, so that someone can restart that pooler and then reconcile.
type witness struct {
	Session
	attempt string
}

// How witnessed notes a witness's fate.
const (
	witnessEnded = "ended"
	noRoom       = "no room"
)

// dismiss closes any witness at a route.
func (t *Target) dismiss(route int) {
	if w, ok := t.witnesses.LoadAndDelete(route); ok {
		w.(witness).Close()
	}
}

func (t *Target) dismissAll() {
	for route := range t.Service.Routes() {
		t.dismiss(route)
	}
}

// replace puts a witness where the old secret has just been accepted: what ended the last one ended no later client.
func (a attempt) replace(ctx context.Context, t *Target, route int, old secret.Value) error {
	host, ok := t.Service.(Host)
	if !ok {
		return nil
	}
	t.dismiss(route)
	if session, err := host.Hold(ctx, route, old); err == nil { // with none, it takes a resume
		t.witnesses.Store(route, witness{session, a.id})
	}
	return a.mark(ctx, witnessed+t.Service.Routes()[route], "")
}

// visit signs in at each route, and stays as its witness if it has none. Done with the new secret
// before sessions are ended, that also gives a pooler the secret to reconnect with: failing with
// the old one, PgBouncer would hold every client back for 15 seconds.
func (r *run) visit(ctx context.Context, s secret.Value) {
	host, ok := r.Service.(Host)
	if !ok {
		return
	}
	for route := range r.Service.Routes() {
		_, held := r.witnesses.Load(route)
		if held && route == 0 {
			continue
		}
		visiting, cancel := context.WithTimeout(ctx, 2*time.Second)
		session, err := host.Hold(visiting, route, s) // the readback judges a route that refuses it
		cancel()
		switch {
		case err == nil && held:
			session.Close()
		case err == nil:
			r.witnesses.Store(route, witness{session, r.id})
		}
		r.full[route] = errors.Is(err, ErrFull)
	}
}

// excuse notes each route that had no room for a witness.
func (r *run) excuse(ctx context.Context) error {
	for route, name := range r.Service.Routes() {
		if _, held := r.witnesses.Load(route); r.full[route] && !held {
			if err := r.mark(ctx, witnessed+name, noRoom); err != nil {
				return err
			}
		}
	}
	return nil
}

var errWitness = errors.New("it still works, as any earlier client there can; restart the pooler, then reconcile")

// fate returns what became of a route's witness, trying it if that is not yet known.
func (a attempt) fate(ctx context.Context, t *Target, route int) (string, error) {
	step := witnessed + t.Service.Routes()[route]
	if fate, _ := a.marked(step); fate != "" {
		return fate, nil
	}
	w, ok := t.witnesses.Load(route)
	if !ok || w.(witness).attempt != a.id {
		return "", errResume
	}
	gone, err := w.(witness).Gone(ctx)
	if err == nil && !gone {
		return "", errWitness
	}
	t.dismiss(route)
	if err != nil {
		return "", err
	}
	return witnessEnded, a.mark(ctx, step, witnessEnded)
}
