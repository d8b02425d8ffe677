package govern

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/dungeonq/dungeonq/internal/alert"
	"github.com/dungeonq/dungeonq/internal/canon"
	"github.com/dungeonq/dungeonq/internal/record"
	"github.com/dungeonq/dungeonq/internal/store"
	"github.com/dungeonq/dungeonq/internal/target"
)

const (
	// A second sweep that fails is tried again this often, and the Owner is told once it has failed for this long.
	sweepRetryEvery  = 5 * time.Second
	sweepGiveUpAfter = 2 * time.Minute
)

// A sweepFailure is a run of failed tries at one request's second sweep.
type sweepFailure struct{ first, last time.Time }

// scheduleSweep has a completed rotation's sessions swept again after a delay, unless that is zero.
// That sweep covers every session that an earlier rotation's would, so it takes the place of any that is waiting.
func scheduleSweep(tx *store.Tx, r *request, delay time.Duration) {
	if delay == 0 {
		return
	}
	tx.Exec(`UPDATE request SET sweep_at = 0 WHERE sweep_at <> 0 AND target = $1`, r.Target)
	tx.Swap(`UPDATE request SET sweep_at = $1 WHERE id = $2`, tx.Now.Add(delay).UnixMilli(), r.ID)
}

// SweepAgain makes each second sweep that is due. See [target.Real.SweepAgain] for why there is one.
// Two replicas may make the same sweep at once, which does no harm.
func (c *Control) SweepAgain(ctx context.Context) error {
	due, failures := store.All(c.DB.Read(ctx), (*request).columns,
		selectRequest+`WHERE sweep_at <> 0 AND sweep_at <= $1`, c.DB.Now().UnixMilli())
	for _, r := range due {
		if t, ok := c.Targets[r.Target].(target.Real); ok {
			failures = errors.Join(failures, c.sweepAgain(ctx, t, &r))
		}
	}
	return failures
}

func (c *Control) sweepAgain(ctx context.Context, t target.Real, r *request) error {
	failure := sweepFailure{first: c.DB.Now()}
	if earlier, ok := c.sweepFailures.Load(r.ID); ok {
		if failure = earlier.(sweepFailure); c.DB.Now().Sub(failure.last).Abs() < sweepRetryEvery {
			return nil
		}
	}
	claim, err := c.claim(ctx, r)
	if err != nil {
		return err
	}
	errSweep := t.SweepAgain(ctx, claim.Progress, func(route string, sessions []string) error {
		return c.reportLateSessions(ctx, r, route, sessions)
	})
	if ctx.Err() != nil {
		return ctx.Err()
	}
	now, err := getTarget(c.DB.Read(ctx), r.Target)
	if err != nil {
		return fmt.Errorf("read the target: %w", err)
	}
	// A secret that has changed is news at once, unless it is a later rotation that is changing it.
	isFinal := errors.Is(errSweep, target.ErrSecretChanged) && !now.Unsettled
	if errSweep != nil && !isFinal && c.DB.Now().Sub(failure.first) < sweepGiveUpAfter {
		failure.last = c.DB.Now()
		c.sweepFailures.Store(r.ID, failure)
		return fmt.Errorf("%s: %w", r.Target, errSweep)
	}
	c.sweepFailures.Delete(r.ID)
	return c.DB.Update(ctx, func(tx *store.Tx) error {
		switch {
		case tx.Exec(`UPDATE request SET sweep_at = 0 WHERE id = $1 AND sweep_at <> 0`, r.ID) == 0:
			// Another replica has made this sweep, or a later rotation has taken its place.
		case errSweep == nil:
			r.journal(tx, record.SessionsSwept, "", "")
		default:
			cause := canon.Clip(strings.ReplaceAll(errSweep.Error(), "\n", "; "), maxFinding)
			c.warn(tx, r, record.SweepFailed, "The sessions of "+r.Target+" could not be swept again after its rotation",
				"A sign-in with the old secret that was stalled halfway may have outlived the rotation. "+
					"Rotate again. The cause: "+cause+".")
		}
		return nil
	})
}

// reportLateSessions is called before the sessions are ended, so that a crash cannot lose the alert.
func (c *Control) reportLateSessions(ctx context.Context, r *request, route string, sessions []string) error {
	note := fmt.Sprintf("Sessions at %s began to sign in before the secret was replaced, and finished after the rotation: %s. "+
		"They are being ended. Find out what they did, and rotate again.", route, canon.Clip(strings.Join(sessions, ", "), 200))
	return c.DB.Update(ctx, func(tx *store.Tx) error {
		c.warn(tx, r, record.LateSessionFound, "A session outlived the rotation of "+r.Target, note)
		return nil
	})
}

// warn journals something that has gone wrong since a request was completed, and alerts of it.
func (c *Control) warn(tx *store.Tx, r *request, kind, title, note string) {
	m := r.message(alert.Security, title)
	m.EventID = r.journal(tx, kind, "", note)
	m.Facts = []alert.Fact{{Label: "Note", Value: note}}
	c.Outbox.Raise(tx, m)
}
