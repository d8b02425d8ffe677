package approval

import (
	"context"

	"github.com/dungeonq/dungeonq/internal/audit/record"
	"github.com/dungeonq/dungeonq/internal/base/database"
	"github.com/dungeonq/dungeonq/internal/desk/auth"
)

// CheckCanApprove returns the refusal that [Service.Approve] would give, if any. It is asked before the
// person authenticates again, so that they do not use up a one-time code on a request that has moved on.
func (s *Service) CheckCanApprove(ctx context.Context, by auth.Session, id, digest string) error {
	_, err := s.act(ctx, by, auth.Decide, id, func(tx *database.Tx, r *request, _ string) error {
		if err := r.checkApprovable(by.Member().ID, digest); err != nil {
			return err
		}
		if !by.Member().HasFactor() && isReal(tx, r.Target) {
			return ErrSecondFactor
		}
		return nil
	})
	return err
}

// Approve records an Owner's approval of the manifest with this digest. It does not touch the target.
func (s *Service) Approve(ctx context.Context, by auth.Fresh, id, digest string) (record.Request, error) {
	return s.act(ctx, by, auth.Decide, id, func(tx *database.Tx, r *request, caller string) error {
		approval, err := r.approvalFrom(tx, by, digest)
		if err != nil {
			return err
		}
		if err := r.checkApprovable(approval.UserID, digest); err != nil {
			return err
		}
		r.Approvals = append(r.Approvals, approval)
		to := record.AwaitingHuman
		if len(r.Approvals) >= r.Manifest.ApprovalsNeeded {
			to = record.Approved
		}
		r.transition(tx, record.RotationApproved, to, caller, "")
		return nil
	})
}

func (r *request) checkApprovable(memberID, digest string) error {
	switch {
	case r.ManifestDigest != digest:
		return ErrManifestChanged
	case r.State == record.Expired:
		return ErrExpired
	case r.State == record.Fenced:
		return ErrFenced
	case !r.State.Allows(record.RotationApproved):
		return ErrAlreadyDecided
	case r.isApprovedBy(memberID):
		return ErrAlreadyDecided.Withf("You have already approved this manifest. A different Owner must approve it too.")
	}
	return nil
}

// approvalFrom turns a fresh authentication into an approval, if it is strong enough for the request's target.
func (r *request) approvalFrom(tx *database.Tx, by auth.Fresh, digest string) (record.Approval, error) {
	approval, err := by.Approval(tx, digest)
	if err != nil {
		return record.Approval{}, err
	}
	if by.Assurance() < auth.MultiFactor && isReal(tx, r.Target) {
		return record.Approval{}, ErrSecondFactor
	}
	return approval, nil
}

// CancelApprovalsBy fences every request that a member has approved, and that is neither claimed nor expired.
// An expired request needs no fencing, because refreshing it discards its approvals.
func CancelApprovalsBy(tx *database.Tx, memberID string) {
	for _, r := range unclaimedRequests(tx) {
		if r.State != record.Expired && r.isApprovedBy(memberID) {
			r.transition(tx, record.RotationFenced, record.Fenced, "", "An approver was removed, demoted or recovered.")
			markApprovalRevoked(tx, r.ID)
		}
	}
}

// Refresh reopens an expired request with a new manifest, which must be approved again.
func (s *Service) Refresh(ctx context.Context, by auth.Caller, id string) (record.Request, error) {
	return s.act(ctx, by, auth.Ask, id, func(tx *database.Tx, r *request, caller string) error {
		if !r.State.Allows(record.RotationRefreshed) {
			return ErrCannotRefresh
		}
		r.restartManifest(tx.Now)
		r.transition(tx, record.RotationRefreshed, record.AwaitingHuman, caller, "")
		return nil
	})
}

// Deny ends a request that has not been claimed, even if it has been approved.
func (s *Service) Deny(ctx context.Context, by auth.Caller, id string) (record.Request, error) {
	return s.act(ctx, by, auth.Triage, id, func(tx *database.Tx, r *request, caller string) error {
		if !r.State.Allows(record.RotationDenied) {
			return ErrAlreadyDecided
		}
		r.transition(tx, record.RotationDenied, record.Denied, caller, "")
		return nil
	})
}
