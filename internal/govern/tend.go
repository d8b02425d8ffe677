package govern

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/dungeonq/dungeonq/internal/alert"
	"github.com/dungeonq/dungeonq/internal/record"
	"github.com/dungeonq/dungeonq/internal/store"
	"github.com/dungeonq/dungeonq/internal/target"
)

// Release ends the leases of this instance's last run. Call it at start-up,
// before any new claim, so that recovery need not wait for them.
func (c *Control) Release(tx *store.Tx) {
	tx.Exec(`UPDATE request SET leased_until = $1 WHERE state IN ('CLAIMED', 'UNKNOWN') AND lease LIKE $2`, tx.Millis(), c.Instance+"-%")
}

// Tend expires manifests and finishes the claims of dead processes, until ctx ends.
func (c *Control) Tend(ctx context.Context) {
	var recovering sync.WaitGroup
	defer func() { // one that takes longer is finished at the next start
		finished := make(chan struct{})
		go func() { recovering.Wait(); close(finished) }()
		select {
		case <-finished:
		case <-time.After(5 * time.Second):
		}
	}()
	for {
		errRemind := c.remind(ctx)
		orphans, err := c.sweep(ctx)
		if err := cmp.Or(err, errRemind); err != nil && ctx.Err() == nil {
			slog.Error("tend requests", "error", err)
		}
		for _, r := range orphans {
			recovering.Go(func() {
				if _, err := c.work(ctx, r, c.takeOver); err != nil {
					slog.Error("recover a claim", "request", r.ID, "error", err)
				}
			})
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(time.Second):
		}
	}
}

// remind alerts, once, of an approval that has waited a minute or is about to run out: the Owner may think that it is done.
func (c *Control) remind(ctx context.Context) error {
	due := func(r store.Reader, now time.Time) ([]request, error) {
		all, err := store.All(r, (*request).columns, selectRequest+`WHERE state = 'APPROVED' AND reminded <> expires_at`)
		return slices.DeleteFunc(all, func(r request) bool {
			return now.UnixMilli() < min(r.Approvals[len(r.Approvals)-1].At+time.Minute.Milliseconds(),
				r.Manifest.ExpiresAt-(5*time.Second).Milliseconds())
		}), err
	}
	if some, err := due(c.DB.Read(ctx), c.DB.Now()); len(some) == 0 {
		return err
	}
	return c.DB.Update(ctx, func(tx *store.Tx) error {
		all, err := due(tx, tx.Now)
		for _, r := range all {
			tx.Swap(`UPDATE request SET reminded = expires_at WHERE id = $1`, r.ID)
			c.tell(tx, &r, r.journal(tx, record.RotationUnapplied, "", ""), alert.Unapplied,
				"The approved request for "+r.Target+" has not been carried out")
		}
		return err
	})
}

// sweep returns the claims that it took over. With nothing to do it writes nothing.
func (c *Control) sweep(ctx context.Context) ([]*request, error) {
	now := c.DB.Now()
	due, err := store.All(c.DB.Read(ctx), (*request).columns, selectRequest+
		`WHERE state = 'CLAIMED' OR state IN ('AWAITING_HUMAN', 'APPROVED') AND (expires_at <= $1 OR expires_at > $2) LIMIT 1000`,
		now.UnixMilli(), now.Add(record.ManifestLife).UnixMilli())
	if err != nil {
		return nil, err
	}
	var orphans []*request
	for _, seen := range due {
		if seen.leased(now) || seen.State != record.Claimed && !seen.lapsed(now) {
			continue
		}
		if seen.State == record.Claimed && !c.mayTakeOver(ctx, &seen, now) {
			continue
		}
		var orphan *request
		if err := c.DB.Update(ctx, func(tx *store.Tx) error {
			orphan = nil
			r, err := load(tx, seen.ID)
			if err != nil {
				return err
			}
			r.expire(tx)
			if r.State == record.Claimed && !r.leased(tx.Now) {
				orphan = r
				c.takeLease(tx, r)
				r.move(tx, record.Claimed, record.RotationRecovering, "", "")
			}
			return nil
		}); err != nil {
			return orphans, err
		}
		if orphan != nil {
			orphans = append(orphans, orphan)
		}
	}
	return orphans, nil
}

const (
	// strandedAfter is how long a claim is left for a server that can finish it.
	strandedAfter = 5 * time.Minute
	// reachLimit bounds the test of whether this server can.
	reachLimit = 3 * time.Second
)

// mayTakeOver reports whether this process should take over a claim whose lease has run out.
//
// A process that lacks the target, or cannot get to it, could only mark the claim UNKNOWN, and that
// takes an Owner to undo. So it leaves the claim for a replica that can finish it, or for the moment
// when the target is back. It does take over a claim that nobody has finished in several minutes,
// since the Owner must then be told, and be able to resume or abandon it.
func (c *Control) mayTakeOver(ctx context.Context, r *request, now time.Time) bool {
	if now.Sub(time.UnixMilli(r.leasedUntil)).Abs() >= strandedAfter {
		return true
	}
	if !c.reaches(r) {
		return !c.Replicated
	}
	t, ok := c.Targets[r.Target].(target.Real)
	if !ok {
		return true
	}
	ctx, cancel := context.WithTimeout(ctx, reachLimit)
	defer cancel()
	return t.Reachable(ctx) == nil
}
