package approval

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/dungeonq/dungeonq/internal/audit/record"
	"github.com/dungeonq/dungeonq/internal/base/clock"
	"github.com/dungeonq/dungeonq/internal/base/database"
	"github.com/dungeonq/dungeonq/internal/base/loop"
	"github.com/dungeonq/dungeonq/internal/respond/target"
)

const (
	// recoveryInterval is the pause between two searches for requests that need attention.
	recoveryInterval = time.Second
	// shutdownGrace is how long a server that is stopping waits for the claims that it has taken over.
	// One that takes longer is taken over again at the next start.
	shutdownGrace = 5 * time.Second
	// takeOverRegardlessAfter is how long a claim is left for a server that is able to finish it.
	takeOverRegardlessAfter = 5 * time.Minute
	// reachabilityLimit is the time allowed for testing whether this server is able to.
	reachabilityLimit = 3 * time.Second
)

// RunRecovery does what no caller is there to do, until ctx ends. It expires overdue requests, reminds
// the Owner of approvals that nobody has applied, and finishes the claims of processes that have died.
func (s *Service) RunRecovery(ctx context.Context) {
	var attempts sync.WaitGroup
	job := loop.Job{Name: "recover requests", Every: recoveryInterval, Round: func(ctx context.Context) error {
		errRemind := s.remindOfUnapplied(ctx)
		taken, errRecover := s.expireAndTakeOver(ctx)
		for _, r := range taken {
			attempts.Go(func() {
				if _, err := s.runAttempt(ctx, r, s.finishAfterTakeover); err != nil {
					slog.Error("recover a claim", "request", r.ID, "error", err)
				}
			})
		}
		return errors.Join(errRemind, errRecover)
	}}
	_ = job.Run(ctx) // Only a fatal error is returned, and no round has one.

	finished := make(chan struct{})
	go func() {
		attempts.Wait()
		close(finished)
	}()
	select {
	case <-finished:
	case <-time.After(shutdownGrace):
	}
}

// expireAndTakeOver expires the overdue requests, and takes the lease of each claim that has lost its holder.
// The caller must make an attempt on every claim that is returned, even if there is an error too.
// It reads before it writes, so that an idle server writes nothing.
func (s *Service) expireAndTakeOver(ctx context.Context) ([]*request, error) {
	now := s.db.Now()
	candidates, err := requestsThatMayNeedRecovery(s.db.Read(ctx), now)
	if err != nil {
		return nil, err
	}
	var taken []*request
	for _, candidate := range candidates {
		if !candidate.isOverdue(now) && !s.shouldTakeOver(ctx, &candidate, now) {
			continue
		}
		var leased *request
		err := s.db.Update(ctx, func(tx *database.Tx) error {
			leased = nil
			r, err := loadRequest(tx, candidate.ID) // Another process may have got there first.
			if err != nil {
				return err
			}
			r.expireIfOverdue(tx)
			if r.State == record.Claimed && !r.isLeased(tx.Now) {
				s.takeLease(tx, r)
				r.transition(tx, record.RotationRecovering, record.Claimed, "", "")
				leased = r
			}
			return nil
		})
		if err != nil {
			return taken, fmt.Errorf("recover %s: %w", candidate.ID, err)
		}
		if leased != nil {
			taken = append(taken, leased)
		}
	}
	return taken, nil
}

// shouldTakeOver reports whether r is a claim whose lease has run out, and this process is the one to take it over.
//
// A process that lacks the target, or cannot reach it, could only mark the request UNKNOWN, and it
// takes an Owner to undo that. So it leaves the claim for a replica that can finish it, or for the
// moment when the target is back. It does take over a claim that nobody has finished in several
// minutes, because the Owner must then be told, and be able to resume or abandon it.
func (s *Service) shouldTakeOver(ctx context.Context, r *request, now time.Time) bool {
	if r.State != record.Claimed || r.isLeased(now) {
		return false
	}
	if clock.Elapsed(now, time.UnixMilli(r.leasedUntil), takeOverRegardlessAfter) {
		return true
	}
	if !s.hasApprovedTarget(r) {
		return !s.process.Replicated // Without replicas, there is nobody to leave it for.
	}
	t, ok := s.ResumableTarget(r.Target)
	if !ok {
		return true
	}
	ctx, cancel := context.WithTimeout(ctx, reachabilityLimit)
	defer cancel()
	return t.Reachable(ctx) == nil
}

// finishAfterTakeover is the attempt that follows a takeover.
//
// The former holder may have died at any point, perhaps days ago. An effect that it had begun is
// always finished, because a half-done rotation can leave an application without a working secret.
// But an approval is for the next few minutes only. So once the manifest has expired, an effect that
// provably never began is not begun now, and nor is anything done if the target cannot be asked.
func (s *Service) finishAfterTakeover(ctx context.Context, t target.Target, claim target.Claim) outcome {
	if claim.Manifest.Expired(s.db.Now()) {
		status, err := t.Lookup(ctx, claim)
		if err != nil || status == target.Impossible {
			return lookUp(ctx, t, claim)
		}
	}
	return carryOut(ctx, t, claim)
}
