package rotation

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/dungeonq/dungeonq/internal/base/check"
	"github.com/dungeonq/dungeonq/internal/respond/target"
)

// Check implements [target.Target].
func (t *Target) Check(ctx context.Context, known target.KnownSecrets) error {
	preconditions, _ := t.checkRequired(ctx, known)
	var faults []string
	for _, p := range preconditions {
		if !p.OK && !p.Advisory {
			faults = append(faults, fmt.Sprintf("The check that %s failed: %s.", p.Name, strings.TrimSuffix(p.Detail, ".")))
		}
	}
	if len(faults) > 0 {
		return errors.New(strings.Join(faults, " "))
	}
	return nil
}

// checkRequired tries what must hold for a rotation to be safe to begin. It returns the stored
// secret too, or nil if the store could not be read.
func (t *Target) checkRequired(ctx context.Context, known target.KnownSecrets) ([]check.Result, *storedSecret) {
	all := t.Service.Inspect(ctx, t.User)
	for route, name := range t.Service.Routes() {
		_, err := t.Service.Refuses(ctx, route, t.credential(randomSecret()))
		if errors.Is(err, ErrAccepted) {
			err = fmt.Errorf("no rotation could be proven until it requires the secret; a random one was tried, and %w", err)
		}
		p := check.FromError("a wrong secret fails at "+name, err)
		// A pooler cannot judge a password while the role keeps it out of the database, and that must not save the role's password.
		p.Advisory = route != directRoute && errors.Is(err, ErrUndecided)
		all = append(all, p)
	}
	for _, consumer := range t.Consumers {
		all = append(all, check.FromError(consumer.Name+" can be reloaded", consumer.checkReloadable()))
	}
	stored, err := t.tryStored(ctx)
	if err != nil {
		return append(all, check.FromError("the store can be read", err)), nil
	}
	return append(all,
		check.FromError("the store can be read and written", t.Store.Writable(ctx)),
		check.FromError("the store holds only the secret", t.mayOverwrite(ctx, stored, known)),
	), &stored
}

// Inspect implements [target.Resumable]. All that it adds to [Target.Check] is advisory.
func (t *Target) Inspect(ctx context.Context, known target.KnownSecrets) []check.Result {
	all, stored := t.checkRequired(ctx, known)
	if stored != nil {
		all = append(all, t.inspectStored(ctx, *stored, known)...)
	}
	if store, ok := t.Store.(RenewingStore); ok && stored != nil {
		all = append(all, store.InspectAccess(ctx))
	}
	// The standbys among the routes can be asked about their own standbys only with a secret that works.
	works := stored != nil && stored.failure == nil
	if cluster, ok := t.Service.(Cluster); ok && (works || len(t.Service.Routes()) == 1) {
		var c Credential
		if works {
			c = t.credential(stored.working)
		}
		all = append(all, check.Advisory("every standby is listed under routes", t.checkStandbysListed(ctx, cluster, c)))
	}
	for _, consumer := range t.Consumers {
		if !consumer.Health.IsZero() {
			all = append(all, check.Advisory(consumer.Name+" is healthy", consumer.checkHealth(ctx)))
		}
	}
	return all
}

func (t *Target) inspectStored(ctx context.Context, stored storedSecret, known target.KnownSecrets) []check.Result {
	failure := stored.failure
	if stored.isRefused() {
		failure = errors.New(t.adviceOnRefusal(ctx, stored, known))
	}
	all := []check.Result{check.Advisory("the stored secret works", failure)}
	if failure == nil {
		all = append(all, check.Advisory("the probe runs", t.Service.Probe(ctx, t.credential(stored.working))))
	}
	if !trim(stored.value).IsZero() {
		copies, err := t.Store.Copies(ctx, stored.working)
		if err == nil && len(copies) > 0 {
			err = fmt.Errorf("it is also in %s, where a rotation would leave the dead secret; have whatever reads it there read the "+
				"configured place, and remove the copy", strings.Join(copies, " and "))
		}
		all = append(all, check.Advisory("the store has no other copy of the secret", err))
	}
	return all
}

// adviceOnRefusal says what to do about a stored secret that the service refuses. It advises a
// rotation only if one would be allowed.
func (t *Target) adviceOnRefusal(ctx context.Context, stored storedSecret, known target.KnownSecrets) string {
	switch {
	case trim(stored.value).IsZero():
		return "the store is empty; put the current secret there, or rotate to fill it in"
	case t.mayOverwrite(ctx, stored, known) == nil:
		return "it is refused, though it worked before; put the current one in the store, or rotate now if someone else has changed it"
	}
	return "it is refused; if the store holds more than the secret, give the secret a file or field of its own, " +
		"and otherwise put the current one there"
}
