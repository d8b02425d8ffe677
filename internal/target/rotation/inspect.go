package rotation

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/dungeonq/dungeonq/internal/secret"
	"github.com/dungeonq/dungeonq/internal/target"
)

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
