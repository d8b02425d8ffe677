package approval

import (
	"context"

	"github.com/dungeonq/dungeonq/internal/audit/record"
	"github.com/dungeonq/dungeonq/internal/base/database"
	"github.com/dungeonq/dungeonq/internal/desk/auth"
)

// There are three things to do with a request whose outcome is UNKNOWN: reconcile it, which only
// looks; resume it, which finishes the effect; or abandon it. The last two are for real
// targets only, and need an Owner who authenticates as strongly as for an approval.

// unprovenState is the state of a target whose last request was abandoned.
const unprovenState = "UNPROVEN"

// Reconcile finds out what became of an UNKNOWN request, and records that. It never changes the target.
// If the request is still being carried out, it waits for the outcome.
func (s *Service) Reconcile(ctx context.Context, by auth.Caller, id string) (record.Request, error) {
	var leased *request
	current, err := s.act(ctx, by, auth.Ask, id, func(tx *database.Tx, r *request, caller string) error {
		leased = nil
		switch {
		case r.State == record.Claimed:
			return nil
		case !r.State.Allows(record.RotationReconciling):
			return ErrCannotReconcile
		case r.isLeased(tx.Now):
			return ErrCannotReconcile.Withf(beingCheckedMessage)
		}
		s.takeLease(tx, r)
		r.transition(tx, record.RotationReconciling, record.Unknown, caller, r.Note)
		leased = r
		return nil
	})
	if err != nil {
		return current, err
	}
	if leased == nil {
		return s.awaitOutcome(ctx, id)
	}
	return s.runAttempt(ctx, leased, lookUp)
}

// CheckCanResume returns the refusal that [Service.Resume] or [Service.Abandon] would give, if any.
// Like [Service.CheckCanApprove], it saves the person from using up a one-time code for nothing.
func (s *Service) CheckCanResume(ctx context.Context, by auth.Session, id, digest string) error {
	_, err := s.act(ctx, by, auth.Decide, id, func(tx *database.Tx, r *request, _ string) error {
		return r.checkResumable(tx, digest)
	})
	return err
}

// Resume carries out the remaining steps of an UNKNOWN request, with the same new secret. It is the same effect, not a second one.
func (s *Service) Resume(ctx context.Context, by auth.Fresh, id, digest string) (record.Request, error) {
	var leased *request
	current, err := s.act(ctx, by, auth.Decide, id, func(tx *database.Tx, r *request, caller string) error {
		if err := r.authorizeResumeOrAbandon(tx, by, digest); err != nil {
			return err
		}
		// The request becomes CLAIMED again, so that recovery will finish it if this process dies.
		s.takeLease(tx, r)
		r.transition(tx, record.RotationResumed, record.Claimed, caller, "")
		leased = r
		return nil
	})
	if err != nil {
		return current, err
	}
	return s.runAttempt(ctx, leased, carryOut)
}

// Abandon gives up on an UNKNOWN request, which frees its target for a new one. There is no receipt.
func (s *Service) Abandon(ctx context.Context, by auth.Fresh, id, digest string) (record.Request, error) {
	return s.act(ctx, by, auth.Decide, id, func(tx *database.Tx, r *request, caller string) error {
		if err := r.authorizeResumeOrAbandon(tx, by, digest); err != nil {
			return err
		}
		s.abandon(tx, r, caller,
			"The request was abandoned without confirmation. The store may hold a secret that no longer works, so make a new request now.")
		return nil
	})
}

// abandon ends a claim without proof. The effect may have happened, so it is counted.
// The old and new secrets stay in the claim's progress until [Service.RecheckOldSecrets] deletes them.
func (s *Service) abandon(tx *database.Tx, r *request, by, reason string) {
	s.endAttempt(tx, r, record.RotationAbandoned, record.Abandoned, by, reason)
	countEffect(tx, r, unprovenState)
}

func (r *request) authorizeResumeOrAbandon(tx *database.Tx, by auth.Fresh, digest string) error {
	if _, err := r.approvalFrom(tx, by, digest); err != nil {
		return err
	}
	return r.checkResumable(tx, digest)
}

func (r *request) checkResumable(tx *database.Tx, digest string) error {
	switch {
	case r.ManifestDigest != digest:
		return ErrManifestChanged
	case !r.State.Allows(record.RotationResumed) || !isReal(tx, r.Target):
		return ErrAlreadyDecided.Withf("A request can be resumed or abandoned only if its target is real and its outcome is unknown.")
	case r.isLeased(tx.Now):
		return ErrAlreadyDecided.Withf(beingCheckedMessage)
	}
	return nil
}
