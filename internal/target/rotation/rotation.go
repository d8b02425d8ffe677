// Package rotation replaces a real credential and proves the old one dead. The
// order of steps and the readbacks are here, once; a [Service] only knows how
// to speak to one kind of system.
package rotation

import (
	"context"
	"crypto/rand"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dungeonq/dungeonq/internal/secret"
	"github.com/dungeonq/dungeonq/internal/target"
)

// CallLimit bounds one call to a service, a store or a consumer.
const CallLimit = 15 * time.Second

// A Service is the system that accepts the credential. Its errors hold no secret.
type Service interface {
	// Inspect checks that Set and End would be allowed, and changes nothing.
	Inspect(ctx context.Context) []target.Precondition
	// Routes names each way in. The first is the direct one.
	Routes() []string
	// SignIn returns nil, [ErrDenied] for a real authentication failure, or any other error for no proof either way.
	SignIn(ctx context.Context, route int, s secret.Value) error
	// Probe does the application's work under s, and changes nothing.
	Probe(ctx context.Context, s secret.Value) error
	// Set makes s the only secret. It can be repeated.
	Set(ctx context.Context, s secret.Value) error
	// Sessions lists the ids of the credential's open sessions.
	Sessions(ctx context.Context) ([]string, error)
	End(ctx context.Context, sessions []string) error
}

// A Host is a service that can do more.
type Host interface {
	// Hold opens a session of our own, and sends nothing on it.
	Hold(ctx context.Context, route int, s secret.Value) (Session, error)
	// Standby reports whether a route leads to another server, whose sessions [Service.Sessions] does not list.
	Standby(ctx context.Context, route int, s secret.Value) (bool, error)
	// Clear ends the credential's sessions at a standby, and returns once they are gone.
	Clear(ctx context.Context, route int, s secret.Value) error
	// Bypasses names who can act as the credential without its secret.
	Bypasses(ctx context.Context) ([]string, error)
}

// A Session is one that we hold.
type Session interface {
	// Gone tries a query. An error, such as a timeout or [ErrIdle], proves neither.
	Gone(ctx context.Context) (bool, error)
	Close()
}

// ErrDenied is a service's own word that a secret is wrong.
var ErrDenied = errors.New("the secret was refused")

// ErrFull means that a secret was accepted, and that there was then no room for its session.
var ErrFull = errors.New("the connection limit is reached; raise it by two, or free two connections")

// ErrIdle means that a session was dropped for idling, which a busy one would not have been.
var ErrIdle = errors.New("the session idled for too long")

// A Store is where the application reads its secret.
type Store interface {
	Read(ctx context.Context) (secret.Value, error)
	// Writable changes nothing.
	Writable(ctx context.Context) error
	Write(ctx context.Context, s secret.Value) error
}

// A Target is one credential.
type Target struct {
	target.Description
	Service   Service
	Store     Store
	Consumers []Consumer
	// Patience is how long a consumer has to become healthy.
	Patience time.Duration

	witnesses sync.Map                // route → *witness
	tried     atomic.Pointer[verdict] // on the stored secret, for previews
}

// Describe implements [target.Target].
func (t *Target) Describe() target.Description { return t.Description }

// Current implements [target.Real].
func (t *Target) Current(ctx context.Context) (secret.Value, error) { return t.Store.Read(ctx) }

// Revived implements [target.Real].
func (t *Target) Revived(ctx context.Context, m target.Memory) (routes []string) {
	old, sealed := m.Recall(oldSealed)
	for i, route := range t.Service.Routes() {
		if sealed && !old.IsZero() && t.Service.SignIn(ctx, i, old) == nil {
			routes = append(routes, route)
		}
	}
	return routes
}

// fresh is 260 random bits in letters and digits, which need no escaping anywhere.
func fresh() secret.Value { return secret.New(rand.Text() + rand.Text()) }
