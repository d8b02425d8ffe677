package rotation

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/dungeonq/dungeonq/internal/base/secret"
	"github.com/dungeonq/dungeonq/internal/respond/target"
)

const (
	// maxRounds bounds the contest with a session that keeps setting the secret back.
	maxRounds = 8
	// writeLimit is how long a write to the store is tried again after it fails.
	writeLimit = 2 * time.Second
)

// A run is one attempt at a rotation, while it is being made.
type run struct {
	*Target
	progress *progress
	known    target.KnownSecrets
	// replacing is the value in the store that this run may overwrite.
	replacing secret.Value
	// published means that the new secret is set, and has been read back from the store.
	published bool
	// noSession holds the routes that accepted a secret but had no room for a probe session.
	noSession map[int]bool
}

// Apply implements [target.Target]. Every step can be repeated, so it starts from the top each
// time, and always with the new secret that it first saved.
func (t *Target) Apply(ctx context.Context, c target.Claim) error {
	p, err := t.loadProgress(c.Progress)
	if err != nil {
		return err
	}
	r := &run{Target: t, progress: p, known: c.Known, noSession: map[int]bool{}}
	if err := r.prepare(ctx, c); err != nil {
		return err
	}
	t.probes.closeAll() // Any that are open belong to an earlier attempt.
	r.openProbeSessions(ctx, p.Old)
	for round := 1; round <= maxRounds; round++ {
		if err = r.round(ctx, round); !errors.Is(err, errSetBack) {
			break
		}
	}
	if !r.published {
		t.probes.closeAll()
		return err
	}
	// Whatever else went wrong, the application must now be given its new secret.
	return errors.Join(err, r.reloadConsumers(ctx), r.clearStandbys(ctx))
}

// prepare checks that the store may be overwritten, makes both secrets durable, and begins an attempt.
func (r *run) prepare(ctx context.Context, c target.Claim) error {
	p := r.progress
	stored, err := r.tryStored(ctx)
	if err != nil {
		return fmt.Errorf("read the store: %w", err)
	}
	r.replacing = stored.value
	// After an earlier attempt, the store may hold this claim's new secret, or an old one that the
	// attempt saw working and then replaced.
	holdsNew := stored.value.Equal(p.New.Secret)
	holdsOld := p.OldFailure == "" && trim(stored.value).Equal(trim(p.Old.Secret))
	if !holdsNew && !holdsOld {
		if err := r.mayOverwrite(ctx, stored, r.known); err != nil {
			return fmt.Errorf("the store was left as it is, because %w", err)
		}
	}
	if p.New.Secret.IsZero() {
		if err := r.sealSecrets(ctx, c, stored); err != nil {
			return err
		}
	}
	p.Attempt = attempt{ID: secret.ID("attempt")}
	return p.save(ctx, stepAttemptBegun)
}

func (r *run) sealSecrets(ctx context.Context, c target.Claim, stored storedSecret) error {
	p := r.progress
	p.Old, p.OldFailure, p.Copies = r.credential(stored.working), "", nil
	if !trim(stored.value).IsZero() {
		var err error
		if p.Copies, err = r.Store.Copies(ctx, stored.working); err != nil {
			return fmt.Errorf("look for other copies of the secret in the store: %w", err)
		}
	}
	if err := p.save(ctx, stepOldSealed); err != nil {
		return err
	}
	if stored.failure != nil {
		p.OldFailure = stored.failure.Error()
		if err := p.save(ctx, stepOldFailed); err != nil {
			return err
		}
		if err := c.Warn(ctx, "The stored secret of "+r.Name+" did not work before its rotation; someone may have changed it"); err != nil {
			return fmt.Errorf("warn the Owner: %w", err)
		}
	}
	p.New = r.credential(randomSecret())
	return p.save(ctx, stepNewSealed)
}

var errSetBack = errors.New("the new secret does not sign in")

// round sets the new secret, publishes it, and ends the sessions.
//
// A session that was opened with the old secret can set another one for as long as it lasts. So a
// round succeeds only if the new secret still works after every session that was open when it was
// set has ended. A session that changed the secret meanwhile could not have put ours back, since it
// does not know it. If the new secret is refused, round returns errSetBack and is run again.
func (r *run) round(ctx context.Context, round int) error {
	p := r.progress
	p.MayBeSet = true
	if err := p.save(ctx, stepSetting); err != nil {
		return err
	}
	if round > 1 { // One of the sessions is changing the secret, or holding a lock on it.
		if err := r.endOpenSessions(ctx); err != nil {
			return err
		}
	}
	if err := r.setNewSecret(ctx); err != nil {
		return err
	}
	// This comes before publishing, so that no client of the application has the new secret yet.
	// A failure waits until after publishing, since the application has no working secret until then.
	errNoting := r.noteTimeOfChange(ctx)
	// Until the secret is published the application has only its open sessions, so those are left alone.
	if err := r.publish(ctx); err != nil {
		return fmt.Errorf("the new secret is set but could not be published, so mend the store and resume: %w", err)
	}
	r.published = true
	if err := p.save(ctx, stepPublished); err != nil {
		return err
	}
	r.openProbeSessions(ctx, p.New)
	if err := r.sweepSessions(ctx); err != nil {
		return err
	}
	if err := r.Service.SignIn(ctx, directRoute, p.New); errors.Is(err, ErrDenied) {
		return errSetBack
	} else if err != nil {
		return fmt.Errorf("prove the new secret: %w", err)
	}
	if errNoting != nil {
		return errNoting
	}
	r.markProbesSkipped()
	p.Attempt.Proven = true
	return p.save(ctx, stepProven)
}

func (r *run) setNewSecret(ctx context.Context) error {
	err := r.Service.Set(ctx, r.progress.New)
	switch {
	case err == nil:
		return nil
	case r.Service.SignIn(ctx, directRoute, r.progress.New) == nil: // It was set, and only the reply was lost.
		return nil
	case errors.Is(err, ErrContended):
		return errors.Join(errSetBack, err)
	}
	return fmt.Errorf("set the new secret: %w", err)
}

// publish writes the new secret to the store, and returns once it has read it back. A store may be
// slow to show a write, and a consumer that was reloaded before then would load the dead secret.
func (r *run) publish(ctx context.Context) error {
	next := r.progress.New.Secret
	// If this rotation is abandoned, the next one must be free to overwrite what this one wrote.
	if err := r.known.Add(ctx, next); err != nil {
		return fmt.Errorf("note the new secret as one of ours: %w", err)
	}
	readBack := func() error {
		stored, err := r.Store.Read(ctx)
		if err == nil && !stored.Equal(next) {
			return fmt.Errorf("the store took the write, but did not show it within %s", r.Timeout)
		}
		return err
	}
	err := retry(ctx, writeLimit, func() error {
		if readBack() == nil {
			return nil
		}
		return r.Store.Replace(ctx, r.replacing, next)
	})
	if err != nil {
		return err
	}
	return retry(ctx, r.Timeout, readBack)
}

func (r *run) reloadConsumers(ctx context.Context) error {
	var failures error
	for _, consumer := range r.Consumers {
		err := consumer.reload(ctx)
		if err == nil {
			r.progress.Attempt.Reloaded = append(r.progress.Attempt.Reloaded, consumer.Name)
			err = r.progress.save(ctx, stepReloaded+consumer.Name)
		}
		failures = errors.Join(failures, err)
	}
	return failures
}

// Lookup implements [target.Target].
func (t *Target) Lookup(ctx context.Context, c target.Claim) (target.ApplyStatus, error) {
	p, err := t.loadProgress(c.Progress)
	if err != nil {
		return target.Uncertain, err
	}
	if !p.MayBeSet {
		return target.Impossible, nil
	}
	switch err := t.Service.SignIn(ctx, directRoute, p.New); {
	case err == nil:
		return target.Applied, nil
	case errors.Is(err, ErrDenied):
		return target.Uncertain, p.discardAttempt(ctx)
	}
	return target.Uncertain, nil
}
