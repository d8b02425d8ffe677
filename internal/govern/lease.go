package govern

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/dungeonq/dungeonq/internal/record"
	"github.com/dungeonq/dungeonq/internal/secret"
	"github.com/dungeonq/dungeonq/internal/store"
	"github.com/dungeonq/dungeonq/internal/target"
)

const (
	leaseLife = 10 * time.Second // without renewal, after which another process takes over
	workLimit = 10 * time.Minute // for one attempt at an effect and its readbacks
)

var errLeaseLost = errors.New("another process has taken over the claim")

// takeLease fences out any earlier holder, once the next move stores it.
func (c *Control) takeLease(tx *store.Tx, r *request) {
	r.lease, r.leasedUntil = secret.ID(c.Instance), tx.Now.Add(leaseLife).UnixMilli()
}

// leased reports whether someone is working on r. A lease that ends too far
// ahead was written before the clock went back.
func (r *request) leased(now time.Time) bool {
	left := time.UnixMilli(r.leasedUntil).Sub(now)
	return left > 0 && left < 3*leaseLife
}

// holding runs fn in a transaction only if r's lease is still the current one, and renews it.
func (c *Control) holding(ctx context.Context, r *request, fn func(*store.Tx) error) error {
	return c.DB.Update(ctx, func(tx *store.Tx) error {
		if tx.Exec(`UPDATE request SET leased_until = $1 WHERE id = $2 AND lease = $3`,
			tx.Now.Add(leaseLife).UnixMilli(), r.ID, r.lease) == 0 {
			return errLeaseLost
		}
		return fn(tx)
	})
}

// work runs step under r's lease and commits what it found. It outlives its
// caller: a closed browser tab must not leave an effect half done.
func (c *Control) work(
	ctx context.Context, r *request, step func(context.Context, target.Target, target.Claim) outcome,
) (record.Request, error) {
	ctx = context.WithoutCancel(ctx)
	claim, err := c.claim(ctx, r)
	found := outcome{
		Readback: target.Readback{Checks: r.Checks, Findings: r.Findings}, unfinished: true,
		note: "The target's configuration is not the one that was approved. Put it back, or abandon this request and make another.",
	}
	if err != nil {
		// Left claimed, it would be taken over again for ever, with no word to the Owner.
		slog.Error("read a claim", "request", r.ID, "error", err)
		found.note = "The claim's secrets could not be read. See the server's log, then reconcile."
	} else if c.reaches(r) {
		working, stop := context.WithTimeout(ctx, workLimit)
		var renewing sync.WaitGroup
		renewing.Go(func() {
			defer stop()
			c.renew(working, r)
		})
		found = step(working, c.Targets[r.Target], claim)
		stop()
		renewing.Wait()
	}
	var settled request
	err = c.holding(ctx, r, func(tx *store.Tx) error {
		settled = *r
		return c.settle(tx, &settled, found)
	})
	if errors.Is(err, errLeaseLost) {
		return c.await(ctx, r.ID)
	}
	if err == nil {
		slog.Info("request settled", "request", r.ID, "target", r.Target, "state", settled.State, "note", settled.Note)
	}
	return settled.Request, err
}

// renew keeps the lease until ctx ends, and returns early if it is lost.
func (c *Control) renew(ctx context.Context, r *request) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(leaseLife / 4):
			if err := c.holding(ctx, r, func(*store.Tx) error { return nil }); errors.Is(err, errLeaseLost) {
				return
			}
		}
	}
}
