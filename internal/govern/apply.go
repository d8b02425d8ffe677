package govern

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/dungeonq/dungeonq/internal/auth"
	"github.com/dungeonq/dungeonq/internal/record"
	"github.com/dungeonq/dungeonq/internal/store"
)

// Apply carries out an approved request, at most once. It returns the request
// as COMPLETED, or as UNKNOWN if the outcome could not be proven. Callers that
// arrive while it runs, or after, get the same result and cause nothing.
func (c *Control) Apply(ctx context.Context, by auth.Caller, id string) (record.Request, error) {
	r, err := c.change(ctx, by, auth.Apply, id, c.applicable)
	if err == nil && r.State == record.Approved {
		// Outside the transaction, since it takes time. The claim checks the request again.
		unready := c.Targets[r.Target].Check(ctx, c.KnownSecrets(r.Target))
		var mine *request
		r, err = c.change(ctx, by, auth.Apply, id, func(tx *store.Tx, r *request, name string) error {
			mine = nil
			if err := c.applicable(tx, r, name); err != nil || r.State != record.Approved {
				return err
			}
			if unready != nil {
				return ErrPrecondition.Saying("Nothing was changed. %v", unready)
			}
			mine = r
			c.takeLease(tx, r)
			r.move(tx, record.Claimed, record.RotationClaimed, name, "")
			return nil
		})
		if err == nil && mine != nil {
			return c.work(ctx, mine, carryOut)
		}
	}
	if err == nil && r.State == record.Claimed {
		return c.await(ctx, id)
	}
	return r, err
}

// applicable passes a request that is approved and free to be claimed, being
// carried out, or complete.
func (c *Control) applicable(tx *store.Tx, r *request, _ string) error {
	switch r.State {
	case record.Approved:
		if !c.reaches(r) {
			return ErrFenced.Saying("This server's configuration of the target is not the one that was approved.")
		}
		if doubted, err := store.Value[bool](tx, `SELECT doubted <> 0 FROM target WHERE name = $1`, r.Target); err != nil || doubted {
			return cmp.Or(err, error(errDoubted))
		}
		other, err := store.Value[string](tx, `SELECT id FROM request WHERE target = $1 AND state IN ('CLAIMED', 'UNKNOWN')`, r.Target)
		if err == nil {
			return ErrUnsettled.Saying("%s holds this target and has no proven outcome. Reconcile it first.", other)
		}
		return store.Or(err, nil)
	case record.Claimed:
		return nil
	case record.Completed:
		if r.Manifest.Expired(tx.Now) {
			return ErrExpired.Saying("The manifest has expired. Its effect is complete, and the receipt is on the request.")
		}
		return nil
	case record.Expired:
		return ErrExpired
	case record.Fenced:
		return ErrFenced
	case record.Unknown:
		return ErrUnsettled
	case record.NotApplied, record.Abandoned:
		return ErrFenced.Saying("This request's one claim is spent. Make a new request.")
	}
	return ErrUnapproved
}

// reaches reports whether this process has the very target that the manifest describes.
// Once the request is claimed, routes may have been added to it.
func (c *Control) reaches(r *request) bool {
	t := c.Targets[r.Target]
	if t == nil {
		return false
	}
	d, isClaimed := t.Describe(), r.State == record.Claimed || r.State == record.Unknown
	return d.ConfigDigest == r.Manifest.ConfigDigest || isClaimed && slices.Contains(d.DigestsWithFewerRoutes, r.Manifest.ConfigDigest)
}

// await waits for whoever holds a claim, in any process, to settle it.
func (c *Control) await(ctx context.Context, id string) (record.Request, error) {
	deadline := time.After(workLimit + leaseLife)
	for {
		r, err := load(c.DB.Read(ctx), id)
		if err != nil || r.State != record.Claimed {
			return r.Request, err
		}
		select {
		case <-time.After(20 * time.Millisecond):
		case <-deadline:
			return r.Request, ErrUnsettled
		case <-ctx.Done():
			return r.Request, ctx.Err()
		}
	}
}
