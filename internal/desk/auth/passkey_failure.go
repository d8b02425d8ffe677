package auth

import (
	"context"
	"errors"
	"fmt"

	"github.com/dungeonq/dungeonq/internal/base/database"
)

var (
	errPasskey          = ErrFailed.Withf("The passkey was not accepted. Try again.")
	errPasskeyThrottled = ErrThrottled.Withf("The passkey was not accepted, and many others have failed. A valid one still works.")
)

// refusePasskey journals a passkey's failure, and returns the refusal for the caller.
//
// A passkey cannot be guessed, so it is always checked, and a valid one never comes here. The
// throttles only limit the journal's growth: while one is paused, a failure is refused as throttled
// and nothing is written. No password attempt depends on these throttles.
func (s *Service) refusePasskey(ctx context.Context, session Session, f failure) error {
	// A failure must be journaled even if the caller hangs up.
	err := s.recordPasskeyFailure(context.WithoutCancel(ctx), session, f)
	if errors.Is(err, ErrThrottled) || errors.Is(err, database.ErrBusy) {
		return errPasskeyThrottled
	}
	if err != nil {
		return fmt.Errorf("journal a failed passkey: %w", err)
	}
	return errPasskey
}

func (s *Service) recordPasskeyFailure(ctx context.Context, session Session, f failure) error {
	limit, isStranger := passkeyThrottle(session, f)
	if err := checkThrottles(s.db.Read(ctx), s.db.Now(), limit); err != nil {
		return err
	}
	write := func(tx *database.Tx) error {
		if err := checkThrottles(tx, tx.Now, limit); err != nil {
			return err
		}
		f.record(tx, limit)
		return nil
	}
	if isStranger {
		// One at a time and at low priority, so that a flood of them delays nobody.
		return s.passkeyFailureQueue.run(ctx, func() error { return s.db.UpdateLowPriority(write) })
	}
	return s.db.Update(ctx, write)
}

// passkeyThrottle returns the throttle that a passkey's failure counts in.
//
// A failure within a session counts against that session. One that a member's real key signed, such
// as a cloned key's, counts against that member, so that a stranger at the same address cannot keep
// it out of the journal by failing first. Any other is a stranger's, and counts against their network.
func passkeyThrottle(session Session, f failure) (t throttle, isStranger bool) {
	const freeFailures = 10
	switch {
	case session.tokenHash != "":
		return throttle{"passkey session " + session.tokenHash, freeFailures}, false
	case f.reason.followsValidSignature():
		return throttle{"passkey member " + f.username, freeFailures}, false
	default:
		return throttle{"passkey source " + networkOf(f.source), freeFailures}, true
	}
}
