package govern

import (
	"cmp"
	"context"

	"github.com/dungeonq/dungeonq/internal/auth"
	"github.com/dungeonq/dungeonq/internal/record"
	"github.com/dungeonq/dungeonq/internal/store"
)

func (r *request) unsettled(tx *store.Tx, digest string) error {
	switch {
	case r.ManifestDigest != digest:
		return ErrChanged
	case r.State != record.Unknown || !isReal(tx, r.Target):
		return ErrDecided.Saying("Only a real target's request whose outcome is unknown can be resumed or abandoned.")
	case r.leased(tx.Now):
		return ErrDecided.Saying("This request is being checked right now. Read it again in a moment.")
	}
	return nil
}

// decidable is what resuming and abandoning both need: an unknown outcome, and consent as strong as an approval's.
func (r *request) decidable(tx *store.Tx, by auth.Fresh, digest string) error {
	_, err := r.consent(tx, by, digest)
	return cmp.Or(err, r.unsettled(tx, digest))
}

// Unsettled says whether [Control.Resume] or [Control.Abandon] could succeed, before a one-time code is spent.
func (c *Control) Unsettled(ctx context.Context, by auth.Session, id, digest string) error {
	_, err := c.change(ctx, by, auth.Decide, id, func(tx *store.Tx, r *request, _ string) error { return r.unsettled(tx, digest) })
	return err
}

// Resume finishes a claim's remaining steps with the same secret. It is the same effect, not a second.
func (c *Control) Resume(ctx context.Context, by auth.Fresh, id, digest string) (record.Request, error) {
	var mine *request
	r, err := c.change(ctx, by, auth.Decide, id, func(tx *store.Tx, r *request, name string) error {
		if err := r.decidable(tx, by, digest); err != nil {
			return err
		}
		mine = r
		c.takeLease(tx, r)
		r.move(tx, record.Claimed, record.RotationResumed, name, "") // so that recovery finishes it if we die
		return nil
	})
	if err != nil {
		return r, err
	}
	return c.work(ctx, mine, carryOut)
}

// Abandon gives a claim up as unproven. The effect may have landed, so the
// generation rises; both secrets stay sealed, and there is no receipt.
func (c *Control) Abandon(ctx context.Context, by auth.Fresh, id, digest string) (record.Request, error) {
	return c.change(ctx, by, auth.Decide, id, func(tx *store.Tx, r *request, name string) error {
		if err := r.decidable(tx, by, digest); err != nil {
			return err
		}
		c.abandon(tx, r, name, "It was given up as unproven. The store may hold a dead secret; make a new request now.")
		return nil
	})
}

func (c *Control) abandon(tx *store.Tx, r *request, by, why string) {
	c.end(tx, r, record.Abandoned, record.RotationAbandoned, by, why)
	advance(tx, r, "UNPROVEN")
}

// Reconcile settles an unknown outcome by looking, and never changes the target.
func (c *Control) Reconcile(ctx context.Context, by auth.Caller, id string) (record.Request, error) {
	var mine *request
	r, err := c.change(ctx, by, auth.Ask, id, func(tx *store.Tx, r *request, name string) error {
		mine = nil
		if r.State == record.Claimed {
			return nil
		}
		if r.State != record.Unknown {
			return ErrNoReconcile
		}
		if r.leased(tx.Now) {
			return ErrNoReconcile.Saying("This request is being checked right now. Read it again in a moment.")
		}
		mine = r
		c.takeLease(tx, r)
		r.move(tx, record.Unknown, record.RotationReconciling, name, r.Note)
		return nil
	})
	if err != nil {
		return r, err
	}
	if mine == nil {
		return c.await(ctx, id)
	}
	return c.work(ctx, mine, lookUp)
}
