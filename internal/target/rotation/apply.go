package rotation

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/dungeonq/dungeonq/internal/secret"
	"github.com/dungeonq/dungeonq/internal/target"
)

// The steps, as they are journaled.
const (
	oldSealed      = "OLD_SECRET_SEALED"
	oldFailed      = "STORED_SECRET_FAILED_BEFOREHAND"
	newSealed      = "NEW_SECRET_SEALED"
	setting        = "SETTING_SECRET"
	published      = "SECRET_PUBLISHED"
	endingSessions = "ENDING_SESSIONS"
	secretProven   = "NEW_SECRET_PROVEN"
	reloaded       = "RELOADED "
	standbyCleared = "STANDBY_CLEARED "
	witnessed      = "OWN_SESSION_SETTLED "
)

// maxRounds bounds the contest with a session that keeps setting the secret back.
const maxRounds = 8

// Apply implements [target.Target]. Every step can be repeated, so it starts
// from the top each time, and always with the secret that it first sealed.
func (t *Target) Apply(ctx context.Context, c target.Claim) error {
	old, next, err := t.seal(ctx, c)
	if err != nil {
		return err
	}
	r := &run{Target: t, old: old, next: next, full: map[int]bool{}}
	if r.attempt, err = begin(ctx, c.Memory); err != nil {
		return err
	}
	t.dismissAll() // an earlier attempt's
	r.visit(ctx, old)
	for round := 1; ; round++ {
		if err = r.round(ctx, round); !errors.Is(err, errAgain) || round == maxRounds {
			break
		}
	}
	if _, out := c.Memory.Recall(published); !out && !r.published {
		t.dismissAll()
		return err
	}
	// Whatever else went wrong, the application must get its new secret.
	for _, consumer := range t.Consumers {
		if errReload := consumer.reload(ctx); errReload != nil {
			err = errors.Join(err, errReload)
		} else {
			err = errors.Join(err, r.mark(ctx, reloaded+consumer.Name, ""))
		}
	}
	return errors.Join(err, r.clearStandbys(ctx))
}

// seal makes both secrets durable before anything is changed.
func (t *Target) seal(ctx context.Context, c target.Claim) (old, next secret.Value, err error) {
	old, _ = c.Memory.Recall(oldSealed)
	if next, ok := c.Memory.Recall(newSealed); ok {
		return old, next, nil
	}
	if old, err = t.Store.Read(ctx); err != nil {
		return old, next, fmt.Errorf("read the store: %w", err)
	}
	old, failure := t.tryStored(ctx, old)
	if err := c.Memory.Remember(ctx, oldSealed, old); err != nil {
		return old, next, err
	}
	if failure != nil {
		if err := cmp.Or(c.Memory.Remember(ctx, oldFailed, secret.New(failure.Error())),
			c.Warn(ctx, "The stored secret of "+t.Name+" did not work before its rotation; someone may have changed it")); err != nil {
			return old, next, err
		}
	}
	next = fresh()
	return old, next, c.Memory.Remember(ctx, newSealed, next)
}

type run struct {
	*Target
	attempt
	old, next secret.Value
	full      map[int]bool // the routes that had no room for a witness
	published bool         // even if that could not be journaled
}

var errAgain = errors.New("the new secret does not sign in")

// round succeeds only if the new secret still works after every session that
// was open once it was set has ended. A session that changed it meanwhile could
// not have put it back, so then no earlier session is left.
func (r *run) round(ctx context.Context, round int) error {
	if err := r.mark(ctx, setting, ""); err != nil {
		return err
	}
	if round > 1 { // one of them is changing the secret, or holding a lock on it
		sessions, err := r.Service.Sessions(ctx)
		if err := cmp.Or(err, r.Service.End(ctx, sessions)); err != nil {
			return fmt.Errorf("end the sessions: %w", err)
		}
	}
	if err := r.Service.Set(ctx, r.next); err != nil && r.Service.SignIn(ctx, 0, r.next) != nil { // its reply may have been lost
		if errors.Is(err, ErrContended) {
			return errors.Join(errAgain, err)
		}
		return fmt.Errorf("set the new secret: %w", err)
	}
	// Until it is published the application has only its open sessions, so those are left alone.
	if err := retry(ctx, 2*time.Second, func() error { return r.publish(ctx) }); err != nil {
		return fmt.Errorf("the new secret is set but could not be published, so mend the store and resume: %w", err)
	}
	r.published = true
	if err := r.mark(ctx, published, ""); err != nil {
		return err
	}
	r.visit(ctx, r.next)
	if err := r.endSessions(ctx); err != nil {
		return err
	}
	if err := r.Service.SignIn(ctx, 0, r.next); errors.Is(err, ErrDenied) {
		return errAgain
	} else if err != nil {
		return fmt.Errorf("prove the new secret: %w", err)
	}
	return cmp.Or(r.excuse(ctx), r.mark(ctx, secretProven, ""))
}

// ErrContended means that another session stood in the way of [Service.Set].
var ErrContended = errors.New("another session is changing the secret")

func (r *run) publish(ctx context.Context) error {
	if stored, err := r.Store.Read(ctx); err == nil && stored.Equal(r.next) {
		return nil
	}
	return r.Store.Write(ctx, r.next)
}

// retry returns the last error if there is no success within limit.
func retry(ctx context.Context, limit time.Duration, attempt func() error) error {
	deadline := time.Now().Add(limit)
	for pause := 2 * time.Millisecond; ; pause = min(2*pause, 500*time.Millisecond) {
		err := attempt()
		if err == nil || time.Now().After(deadline) {
			return err
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(pause):
		}
	}
}

// Lookup implements [target.Target].
func (t *Target) Lookup(ctx context.Context, c target.Claim) (target.Landing, error) {
	if _, set := c.Memory.Recall(setting); !set {
		return target.Impossible, nil
	}
	next, _ := c.Memory.Recall(newSealed)
	if err := t.Service.SignIn(ctx, 0, next); err != nil {
		return target.Uncertain, void(ctx, c.Memory, err)
	}
	return target.Landed, nil
}
