package rotation

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/dungeonq/dungeonq/internal/respond/target"
)

// A server looks up the secret at the start of a sign-in, and lists the session only at its end.
// Someone who holds the old secret can therefore begin to sign in, stall halfway, wait until the
// rotation has ended every session that was listed, and then finish. The server gives up on a
// sign-in after a time, so the rotation notes when the secret changed, and once that time has passed
// it ends any session that began before the change.

// noteTimeOfChange records, by the server's clock, a moment just after the new secret was set.
func (r *run) noteTimeOfChange(ctx context.Context) error {
	cluster, ok := r.Service.(Cluster)
	if !ok {
		return nil
	}
	server, err := cluster.Server(ctx, directRoute, r.progress.New)
	if err != nil {
		return fmt.Errorf("read the server's clock: %w", err)
	}
	at := r.progress.Attempt.route(r.Service.Routes()[directRoute])
	at.Late, at.SignInMillis = SessionFilter{StartedBefore: server.Now}, server.SignInTimeout.Milliseconds()
	return nil
}

// sweepDelay returns how long it takes for every stalled sign-in to finish or be dropped, or zero if none could be found.
func (a *attempt) sweepDelay() time.Duration {
	var longest time.Duration
	for _, at := range a.Routes {
		longest = max(longest, time.Duration(at.SignInMillis)*time.Millisecond)
	}
	if longest == 0 {
		return 0
	}
	return longest + time.Second
}

// SweepAgain implements [target.Resumable].
func (t *Target) SweepAgain(ctx context.Context, saved target.Progress, found func(route string, sessions []string) error) error {
	cluster, ok := t.Service.(Cluster)
	if !ok {
		return nil
	}
	p, err := t.loadProgress(saved)
	if err != nil {
		return err
	}
	var failures error
	for route, name := range t.Service.Routes() {
		filter := p.Attempt.route(name).Late
		if filter.StartedBefore.IsZero() { // It is a pooler in front of a server that another route reaches.
			continue
		}
		report := func(sessions []string) error { return found(name, sessions) }
		_, err := cluster.EndOwnSessions(ctx, route, p.New, filter, report)
		if errors.Is(err, ErrDenied) { // The operator may have changed it by hand since.
			if stored, errRead := t.Store.Read(ctx); errRead == nil && !stored.Equal(p.New.Secret) {
				_, err = cluster.EndOwnSessions(ctx, route, t.credential(stored), filter, report)
			}
		}
		if errors.Is(err, ErrDenied) {
			err = target.ErrSecretChanged
		}
		if err != nil {
			failures = errors.Join(failures, fmt.Errorf("at %s, %w", name, err))
		}
	}
	return failures
}
