package govern

import (
	"context"
	"slices"

	"github.com/dungeonq/dungeonq/internal/auth"
	"github.com/dungeonq/dungeonq/internal/record"
	"github.com/dungeonq/dungeonq/internal/store"
)

// Approvable says whether [Control.Approve] could succeed, so that a person
// does not spend a one-time code on a request that has moved on.
func (c *Control) Approvable(ctx context.Context, by auth.Session, id, digest string) error {
	_, err := c.change(ctx, by, auth.Decide, id, func(tx *store.Tx, r *request, _ string) error {
		if err := r.approvable(by.Member().ID, digest); err != nil || by.Member().HasFactor() || !isReal(tx, r.Target) {
			return err
		}
		return ErrSecondFactor
	})
	return err
}

func (r *request) approvable(member, digest string) error {
	switch {
	case r.ManifestDigest != digest:
		return ErrChanged
	case r.State == record.Expired:
		return ErrExpired
	case r.State == record.Fenced:
		return ErrFenced
	case r.State != record.AwaitingHuman:
		return ErrDecided
	case slices.ContainsFunc(r.Approvals, func(a record.Approval) bool { return a.UserID == member }):
		return ErrDecided.Saying("You have approved this manifest. It needs a different Owner too.")
	}
	return nil
}

// Approve binds an Owner to one manifest. It executes nothing.
func (c *Control) Approve(ctx context.Context, by auth.Fresh, id, digest string) (record.Request, error) {
	return c.change(ctx, by, auth.Decide, id, func(tx *store.Tx, r *request, name string) error {
		approval, err := r.consent(tx, by, digest)
		if err != nil {
			return err
		}
		if err := r.approvable(approval.UserID, digest); err != nil {
			return err
		}
		to := record.AwaitingHuman
		r.Approvals = append(r.Approvals, approval)
		if len(r.Approvals) >= r.Manifest.ApprovalsNeeded {
			to = record.Approved
		}
		r.move(tx, to, record.RotationApproved, name, "")
		return nil
	})
}

// Distrust fences every unclaimed request that a member approved.
func Distrust(tx *store.Tx, memberID string) {
	for _, r := range unclaimed(tx, `state <> 'EXPIRED'`) {
		if slices.ContainsFunc(r.Approvals, func(a record.Approval) bool { return a.UserID == memberID }) {
			r.move(tx, record.Fenced, record.RotationFenced, "", record.ApproverGone)
		}
	}
}

// Refresh reopens a request that expired unclaimed.
func (c *Control) Refresh(ctx context.Context, by auth.Caller, id string) (record.Request, error) {
	return c.change(ctx, by, auth.Ask, id, func(tx *store.Tx, r *request, name string) error {
		if r.State != record.Expired {
			return ErrNoRefresh
		}
		r.renew(tx)
		r.move(tx, record.AwaitingHuman, record.RotationRefreshed, name, "")
		return nil
	})
}

// Deny ends an unclaimed request, withdrawing any approval.
func (c *Control) Deny(ctx context.Context, by auth.Caller, id string) (record.Request, error) {
	return c.change(ctx, by, auth.Triage, id, func(tx *store.Tx, r *request, name string) error {
		if r.State != record.AwaitingHuman && r.State != record.Approved && r.State != record.Expired {
			return ErrDecided
		}
		r.move(tx, record.Denied, record.RotationDenied, name, "")
		return nil
	})
}

// change runs one move on a request that is up to date. The move refuses
// before it writes, and its refusal is counted.
func (c *Control) change(ctx context.Context, by auth.Caller, right auth.Right, id string,
	move func(tx *store.Tx, r *request, name string) error,
) (record.Request, error) {
	var after record.Request
	err := auth.As(ctx, c.DB, by, right, func(tx *store.Tx, name string) error {
		r, err := load(tx, id)
		if err != nil {
			return err
		}
		r.expire(tx)
		err = move(tx, r, name)
		after = r.Request
		if code := record.Code(err); code != "" {
			r.countRefusal(tx, name, code)
			return store.Keep(err)
		}
		return err
	})
	return after, err
}

// ErrSecondFactor refuses a password alone, which an agent with a shell could have read.
var ErrSecondFactor = record.Refuse(record.Forbidden, "SECOND_FACTOR_REQUIRED",
	"A real target needs a passkey, or a password and a one-time code. Set one up on your account page.")

// consent turns fresh authentication into an approval that is strong enough for r.
func (r *request) consent(tx *store.Tx, by auth.Fresh, digest string) (record.Approval, error) {
	approval, err := by.Approval(tx, digest)
	if err == nil && approval.Method == auth.PasswordAlone && isReal(tx, r.Target) {
		return approval, ErrSecondFactor
	}
	return approval, err
}
