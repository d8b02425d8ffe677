package rotation

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/dungeonq/dungeonq/internal/secret"
)

// A witness is a session of our own at one route, opened before any is ended. It stands for an
// intruder's, even one that idles inside a pooler where the server cannot list it. It is kept
// for a while, so that someone can restart that pooler and then reconcile.
type witness struct {
	Session
	attempt string
}

// witnessLife bounds how long one is left open for a request that nobody comes back to.
const witnessLife = 30 * time.Minute

// How witnessed notes a witness's fate.
const (
	witnessEnded = "ended"
	noRoom       = "no room"
)

// post makes session the witness at a route that has none.
func (t *Target) post(route int, session Session, attempt string) {
	w := &witness{session, attempt}
	t.witnesses.Store(route, w)
	time.AfterFunc(witnessLife, func() {
		if t.witnesses.CompareAndDelete(route, w) {
			w.Close()
		}
	})
}

// dismiss closes any witness at a route.
func (t *Target) dismiss(route int) {
	if w, ok := t.witnesses.LoadAndDelete(route); ok {
		w.(*witness).Close()
	}
}

func (t *Target) dismissAll() {
	for route := range t.Service.Routes() {
		t.dismiss(route)
	}
}

// replace puts a new witness at a route, and forgets what became of the last.
func (r *reading) replace(ctx context.Context, route int, s secret.Value) error {
	host, ok := r.Service.(Host)
	if !ok {
		return nil
	}
	r.dismiss(route)
	if session, err := host.Hold(ctx, route, s); err == nil { // with none, it takes a resume
		r.post(route, session, r.id)
	}
	return r.mark(ctx, witnessed+r.Service.Routes()[route], "")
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
		session, err := host.Hold(ctx, route, s) // the readback judges a route that refuses it
		switch {
		case err == nil && held:
			session.Close()
		case err == nil:
			r.post(route, session, r.id)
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

var (
	errWitness   = errors.New("it still works, as any earlier client there can; restart the pooler, then reconcile")
	errNoWitness = errors.New("this server holds none: it could not be opened, has timed out, or was another process's; " +
		"resume, restart any pooler after that, then reconcile at the same server")
)

// fate returns what became of a route's witness, trying it if that is not yet known.
func (r *reading) fate(ctx context.Context, route int, next secret.Value) (string, error) {
	step := witnessed + r.Service.Routes()[route]
	if fate, _ := r.marked(step); fate != "" {
		return fate, nil
	}
	held, ok := r.witnesses.LoadAndDelete(route)
	if !ok {
		return "", errNoWitness
	}
	w := held.(*witness)
	if w.attempt != r.id {
		w.Close()
		return "", errNoWitness
	}
	gone, err := w.Gone(ctx)
	w.Close()
	switch {
	case errors.Is(err, ErrIdle):
		return "", errNoWitness
	case err != nil:
		return "", err
	case !gone: // its query may have tied it to a backend, whose end would end it and not an idle client
		return "", cmp.Or(r.replace(ctx, route, next), errWitness)
	}
	return witnessEnded, r.mark(ctx, step, witnessEnded)
}
