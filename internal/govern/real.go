package govern

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/dungeonq/dungeonq/internal/alert"
	"github.com/dungeonq/dungeonq/internal/auth"
	"github.com/dungeonq/dungeonq/internal/record"
	"github.com/dungeonq/dungeonq/internal/store"
	"github.com/dungeonq/dungeonq/internal/target"
)

// watchFor is how long a replaced secret stays sealed, and is tried again.
const watchFor = 7 * 24 * time.Hour

// ErrSecondFactor refuses a password alone, which an agent with a shell could have read.
var ErrSecondFactor = record.Refuse(record.Forbidden, "SECOND_FACTOR_REQUIRED",
	"A real target needs a passkey, or a password and a one-time code. Set one up on your account page.")

// isReal goes by the database, so that a process without the target cannot be laxer about it.
func isReal(r store.Reader, name string) bool {
	kind, _ := store.Value[string](r, `SELECT kind FROM target WHERE name = $1`, name) // an error counts as real
	return kind != "synthetic" && kind != "asset"
}

// consent turns fresh authentication into an approval that is strong enough for r.
func (r *request) consent(tx *store.Tx, by auth.Fresh, digest string) (record.Approval, error) {
	approval, err := by.Approval(tx, digest)
	if err == nil && approval.Method == auth.PasswordAlone && isReal(tx, r.Target) {
		return approval, ErrSecondFactor
	}
	return approval, err
}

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

// Unsettled says whether [Control.Resume] or [Control.Abandon] could succeed, before a one-time code is spent.
func (c *Control) Unsettled(ctx context.Context, by auth.Session, id, digest string) error {
	_, err := c.change(ctx, by, auth.Decide, id, func(tx *store.Tx, r *request, _ string) error { return r.unsettled(tx, digest) })
	return err
}

// Resume finishes a claim's remaining steps with the same secret. It is the same effect, not a second.
func (c *Control) Resume(ctx context.Context, by auth.Fresh, id, digest string) (record.Request, error) {
	var mine *request
	r, err := c.change(ctx, by, auth.Decide, id, func(tx *store.Tx, r *request, name string) error {
		_, err := r.consent(tx, by, digest)
		if err := cmp.Or(err, r.unsettled(tx, digest)); err != nil {
			return err
		}
		mine = r
		c.takeLease(tx, r)
		r.move(tx, record.Claimed, "ROTATION_RESUMED", name, "") // so that recovery finishes it if we die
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
		_, err := r.consent(tx, by, digest)
		if err := cmp.Or(err, r.unsettled(tx, digest)); err != nil {
			return err
		}
		c.abandon(tx, r, name, "It was given up as unproven. The store may hold a dead secret; make a new request now.")
		return nil
	})
}

func (c *Control) abandon(tx *store.Tx, r *request, by, why string) {
	r.lease, r.leasedUntil = "", 0
	c.tell(tx, r, r.move(tx, record.Abandoned, "ROTATION_ABANDONED", by, why), alert.Result, "The request for %s is ABANDONED")
	advance(tx, r, "UNPROVEN")
}

// A Revival is a replaced secret that is accepted again.
type Revival struct {
	Target    string   `json:"target"`
	RequestID string   `json:"requestId"`
	Routes    []string `json:"routes"`
}

// Recheck tries each secret that was replaced in the last week, and alerts when
// one has come back to life. Older ones it forgets.
func (c *Control) Recheck(ctx context.Context) (revived []Revival, _ error) {
	watched, err := store.All(c.DB.Read(ctx), (*request).columns, selectRequest+`WHERE state = 'COMPLETED' AND id IN (SELECT request FROM memory)`)
	for i := range watched {
		r := &watched[i]
		if c.DB.Now().Sub(time.UnixMilli(r.Receipt.Body.CompletedAt)) > watchFor {
			err = errors.Join(err, c.DB.Update(ctx, func(tx *store.Tx) error { tx.Exec(`DELETE FROM memory WHERE request = $1`, r.ID); return nil }))
			continue
		}
		t, ok := c.Targets[r.Target].(target.Real)
		claim, unread := c.claim(ctx, r)
		if err = errors.Join(err, unread); !ok || unread != nil {
			continue
		}
		routes := t.Revived(ctx, claim.Memory)
		if len(routes) > 0 {
			revived = append(revived, Revival{r.Target, r.ID, routes})
		}
		err = errors.Join(err, c.DB.Update(ctx, func(tx *store.Tx) error {
			where := strings.Join(routes, ", ")
			if tx.Exec(`UPDATE request SET revived = $1 WHERE id = $2 AND revived <> $1`, where, r.ID) == 1 && where != "" {
				told := request{Request: r.Request}
				told.Checks, told.Approvals, told.Note = nil, nil, "It is accepted at "+where+". Rotate again."
				c.tell(tx, &told, r.journal(tx, "OLD_SECRET_REVIVED", "", where), alert.Security, "The old secret of %s is live again")
			}
			return nil
		}))
	}
	return revived, err
}

// Revived names the targets whose replaced secret was accepted at the last recheck.
func Revived(r store.Reader) ([]string, error) {
	return store.All(r, store.Column[string], `SELECT DISTINCT target FROM request WHERE id IN (SELECT request FROM memory) AND revived <> ''`)
}
