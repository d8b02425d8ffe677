package approval

import (
	"context"
	"errors"
	"time"

	"github.com/dungeonq/dungeonq/internal/base/clock"
	"github.com/dungeonq/dungeonq/internal/base/database"
	"github.com/dungeonq/dungeonq/internal/base/secret"
)

// A lease gives one attempt, in one process, the right to work on a claim. It is a random id and a
// deadline, both stored with the request. The holder keeps moving the deadline on. If the holder
// dies, the deadline passes, and another process may take the claim over by storing an id of its own.
//
// The deadline alone would not be safe. A process that seemed dead may only have been paused, and
// may wake after the takeover. So everything that an attempt writes goes through withLease, which
// commits only while the attempt's id is still the stored one. A target saves its progress before
// each step, so a former holder is stopped at its next step. The step that it was in the middle of
// may still reach the target, and that is harmless: both attempts work from the same saved
// progress, so they ask for the same effect.

// leaseLife is how long a lease lasts without being renewed.
const leaseLife = 10 * time.Second

var errLeaseLost = errors.New("another process has taken over the claim")

// takeLease gives r a new lease. The next transition stores it, and from then on any earlier holder can write nothing.
func (s *Service) takeLease(tx *database.Tx, r *request) {
	r.lease = secret.ID(s.process.Instance)
	r.leasedUntil = tx.Now.Add(leaseLife).UnixMilli()
}

// isLeased reports whether someone is working on r. The allowance of several lives is for replicas whose clocks differ.
func (r *request) isLeased(now time.Time) bool {
	return !clock.Reached(now, time.UnixMilli(r.leasedUntil), 3*leaseLife)
}

// ReleaseLeases ends the leases that were taken by the last server to run in this data directory, so
// that recovery need not wait for them to run out. Call it at start-up, before any request is claimed.
func (s *Service) ReleaseLeases(tx *database.Tx) { endLeasesOf(tx, s.process.Instance) }

// withLease renews r's lease and runs fn in the same transaction. It returns errLeaseLost if the lease has been replaced.
func (s *Service) withLease(ctx context.Context, r *request, fn func(*database.Tx) error) error {
	return s.db.Update(ctx, func(tx *database.Tx) error {
		if !extendLease(tx, r, tx.Now.Add(leaseLife)) {
			return errLeaseLost
		}
		return fn(tx)
	})
}

// keepLease renews r's lease until ctx ends or the lease is lost.
// It carries on after any other failure, because the database may be back before the lease runs out.
func (s *Service) keepLease(ctx context.Context, r *request) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(leaseLife / 4):
		}
		err := s.withLease(ctx, r, func(*database.Tx) error { return nil })
		if errors.Is(err, errLeaseLost) {
			return
		}
	}
}
