package govern

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/dungeonq/dungeonq/internal/record"
	"github.com/dungeonq/dungeonq/internal/store"
	"github.com/dungeonq/dungeonq/internal/target"
)

// Release ends the leases of this instance's last run. Call it at start-up,
// before any new claim, so that recovery need not wait for them.
func (c *Control) Release(tx *store.Tx) {
	tx.Exec(`UPDATE request SET leased_until = 0 WHERE state IN ('CLAIMED', 'UNKNOWN') AND lease LIKE $1`, c.Instance+"-%")
}

// Tend expires manifests and finishes the claims of dead processes, until ctx ends.
func (c *Control) Tend(ctx context.Context) {
	var recovering sync.WaitGroup
	defer recovering.Wait()
	for {
		orphans, err := c.sweep(ctx)
		if err != nil && ctx.Err() == nil {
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
		var orphan *request
		if err := c.DB.Update(ctx, func(tx *store.Tx) error {
			orphan = nil
			r, err := load(tx, seen.ID)
			if err != nil {
				return err
			}
			if r.expire(tx); r.State == record.Claimed && !r.leased(tx.Now) {
				orphan = r
				c.takeLease(tx, r)
				r.move(tx, record.Claimed, "ROTATION_RECOVERING", "", "")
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

// takeOver finishes an effect that was begun. It begins one only while the approval lasts.
func (c *Control) takeOver(ctx context.Context, t target.Target, claim target.Claim) outcome {
	if claim.Manifest.Expired(c.DB.Now()) {
		if landing, err := t.Lookup(ctx, claim); err != nil || landing == target.Impossible {
			return lookUp(ctx, t, claim)
		}
	}
	return carryOut(ctx, t, claim)
}
