// Package rotation replaces a real credential and proves the old one dead. The
// order of steps and the readbacks are here, once; a [Service] only knows how
// to speak to one kind of system.
package rotation

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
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
	// Hold opens a session of our own. Calling gone closes it, and reports whether something had ended it first.
	Hold(ctx context.Context, s secret.Value) (gone func() bool, err error)
	// Standby reports whether a route leads to a copy of the server, whose sessions [Service.Sessions] does not list.
	Standby(ctx context.Context, route int, s secret.Value) (bool, error)
	// Clear ends the credential's sessions at a standby, and returns once they are gone.
	Clear(ctx context.Context, route int, s secret.Value) error
	// Bypasses names who can act as the credential without its secret.
	Bypasses(ctx context.Context) ([]string, error)
}

// ErrDenied is a service's own word that a secret is wrong.
var ErrDenied = errors.New("the secret was refused")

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
}

// Describe implements [target.Target].
func (t *Target) Describe() target.Description { return t.Description }

// Current implements [target.Real].
func (t *Target) Current(ctx context.Context) (secret.Value, error) { return t.Store.Read(ctx) }

// required is what must hold for a rotation to be safe to begin.
func (t *Target) required(ctx context.Context) []target.Precondition {
	all := t.Service.Inspect(ctx)
	for i, route := range t.Service.Routes() {
		err := t.Service.SignIn(ctx, i, fresh())
		if err == nil {
			err = errors.New("a random secret was accepted, so no rotation could be proven; make it require the secret")
		} else if errors.Is(err, ErrDenied) {
			err = nil
		}
		all = append(all, target.Holds("a wrong secret fails at "+route, err))
	}
	if _, err := t.Store.Read(ctx); err != nil {
		all = append(all, target.Holds("the store can be read", err))
	} else {
		all = append(all, target.Holds("the store can be read and written", t.Store.Writable(ctx)))
	}
	for _, c := range t.Consumers {
		all = append(all, target.Holds(c.Name+" can be reloaded", c.ready()))
	}
	return all
}

// Inspect implements [target.Real]. What it adds stops no rotation, since an intruder may be why it fails.
func (t *Target) Inspect(ctx context.Context) []target.Precondition {
	all := t.required(ctx)
	if stored, err := t.Store.Read(ctx); err == nil {
		working, err := t.tryStored(ctx, stored)
		if errors.Is(err, ErrDenied) {
			err = errors.New("it is refused; put the current one in the store, or rotate now if someone else has changed it")
		}
		all = append(all, target.Holds("the stored secret works", err))
		if err == nil {
			all = append(all, target.Holds("the probe runs", t.Service.Probe(ctx, working)))
		}
	}
	for _, c := range t.Consumers {
		if !c.Health.IsZero() {
			all = append(all, target.Holds(c.Name+" is healthy", c.healthy(ctx)))
		}
	}
	return all
}

// tryStored signs in with the stored secret. Only the service can say whether
// blanks around it are part of it, so it returns the form that works.
func (t *Target) tryStored(ctx context.Context, stored secret.Value) (secret.Value, error) {
	err := t.Service.SignIn(ctx, 0, stored)
	trimmed := secret.New(strings.TrimSpace(stored.Reveal()))
	if errors.Is(err, ErrDenied) && !trimmed.Equal(stored) && t.Service.SignIn(ctx, 0, trimmed) == nil {
		return trimmed, nil
	}
	return stored, err
}

// Check implements [target.Target].
func (t *Target) Check(ctx context.Context) error {
	var faults []string
	for _, p := range t.required(ctx) {
		if !p.OK {
			faults = append(faults, fmt.Sprintf("It is not so that %s: %s.", p.Name, strings.TrimSuffix(p.Detail, ".")))
		}
	}
	if faults == nil {
		return nil
	}
	return errors.New(strings.Join(faults, " "))
}

// Preview implements [target.Real].
func (t *Target) Preview(ctx context.Context) []string {
	sessions, err := t.Service.Sessions(ctx)
	if err != nil {
		return []string{"Its sessions could not be counted: " + err.Error()}
	}
	lines := []string{fmt.Sprintf("Open sessions that will be ended: %d.", len(sessions))}
	if stored, err := t.Store.Read(ctx); err == nil {
		if _, err := t.tryStored(ctx, stored); errors.Is(err, ErrDenied) {
			lines = append(lines, "The stored secret is already refused, so the one in use cannot be tried afterwards.")
		}
	}
	for _, c := range t.Consumers {
		lines = append(lines, c.Name+" will be given the new secret and checked.")
	}
	return append(lines, t.bypasses(ctx)...)
}

func (t *Target) bypasses(ctx context.Context) []string {
	host, ok := t.Service.(Host)
	if !ok {
		return nil
	}
	if names, err := host.Bypasses(ctx); err != nil {
		return []string{"The roles that can assume this one could not be listed: " + err.Error()}
	} else if len(names) > 0 {
		return []string{"These roles can still assume this one, and are not rotated: " + strings.Join(names, ", ") + "."}
	}
	return []string{"No other role, but for superusers, can assume this one."}
}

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
