package approval

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/dungeonq/dungeonq/internal/audit/record"
	"github.com/dungeonq/dungeonq/internal/base/clock"
	"github.com/dungeonq/dungeonq/internal/base/database"
	"github.com/dungeonq/dungeonq/internal/base/text"
	"github.com/dungeonq/dungeonq/internal/respond/target"
)

// A rotation ends the sessions that were opened with the old secret, which is called a sweep. But a
// client can begin to sign in before the secret is replaced, stall, and finish after the sweep. So a
// target may ask for a second sweep, at a time when any such sign-in must have finished or timed out.

const (
	// sweepRetryInterval is the pause before a failed second sweep is tried again.
	sweepRetryInterval = 5 * time.Second
	// sweepGiveUpAfter is how long it may go on failing before the Owner is told.
	sweepGiveUpAfter = 2 * time.Minute
)

// A sweepFailure holds the times of the first and the latest failed try at one request's second sweep.
type sweepFailure struct{ first, last time.Time }

// SweepAgain makes each second sweep that is due. Two replicas may make the same sweep at once, which does no harm.
func (s *Service) SweepAgain(ctx context.Context) error {
	due, err := requestsDueForSweep(s.db.Read(ctx), s.db.Now())
	if err != nil {
		return err
	}
	var errs []error
	for _, r := range due {
		if t, ok := s.ResumableTarget(r.Target); ok {
			errs = append(errs, s.trySweep(ctx, t, &r))
		}
	}
	return errors.Join(errs...)
}

// trySweep makes one try at a request's second sweep, unless the last one failed only a moment ago.
func (s *Service) trySweep(ctx context.Context, t target.Resumable, r *request) error {
	failure := sweepFailure{first: s.db.Now()}
	if earlier, ok := s.sweepFailures.Load(r.ID); ok {
		failure = earlier.(sweepFailure)
		if !clock.Elapsed(s.db.Now(), failure.last, sweepRetryInterval) {
			return nil
		}
	}
	claim, err := s.loadClaim(ctx, r)
	if err != nil {
		return err
	}
	errSweep := t.SweepAgain(ctx, claim.Progress, func(route string, sessions []string) error {
		return s.reportLateSessions(ctx, r, route, sessions)
	})
	if ctx.Err() != nil {
		return ctx.Err()
	}
	current, err := loadTarget(s.db.Read(ctx), r.Target)
	if err != nil {
		return fmt.Errorf("read the target: %w", err)
	}
	// If someone has changed the secret, trying again will not help, and the Owner should hear at once.
	// The exception is a later rotation that is changing it now.
	isHopeless := errors.Is(errSweep, target.ErrSecretChanged) && !current.Unsettled
	if errSweep != nil && !isHopeless && !clock.Elapsed(s.db.Now(), failure.first, sweepGiveUpAfter) {
		failure.last = s.db.Now()
		s.sweepFailures.Store(r.ID, failure)
		return fmt.Errorf("%s: %w", r.Target, errSweep)
	}
	s.sweepFailures.Delete(r.ID)
	return s.recordSweep(ctx, r, errSweep)
}

// recordSweep journals that a second sweep was made, or alerts the Owner that it was given up because of errSweep.
func (s *Service) recordSweep(ctx context.Context, r *request, errSweep error) error {
	return s.db.Update(ctx, func(tx *database.Tx) error {
		if !unscheduleSweep(tx, r.ID) {
			return nil // Another replica has made this sweep, or a later rotation's has replaced it.
		}
		if errSweep == nil {
			r.appendEvent(tx, record.SessionsSwept, "", "")
			return nil
		}
		note := "Someone who began to sign in with the old secret just before the rotation may still have a session. " +
			"Rotate again. The cause: " + text.Clip(joinLines(errSweep), maxFindingLength) + "."
		sequence := r.appendEvent(tx, record.SweepFailed, "", note)
		s.alertOfLaterProblem(tx, r, sequence, "Could not check "+r.Target+" for sessions that outlived its rotation", note)
		return nil
	})
}

// reportLateSessions is called before the sessions are ended, so that a crash cannot lose the alert.
func (s *Service) reportLateSessions(ctx context.Context, r *request, route string, sessions []string) error {
	note := fmt.Sprintf("Sessions at %s began to sign in before the secret was replaced, and finished after the rotation: %s. "+
		"They are being ended. Find out what they did, and rotate again.", route, text.Clip(strings.Join(sessions, ", "), 200))
	return s.db.Update(ctx, func(tx *database.Tx) error {
		sequence := r.appendEvent(tx, record.LateSessionFound, "", note)
		s.alertOfLaterProblem(tx, r, sequence, "A session outlived the rotation of "+r.Target, note)
		return nil
	})
}
