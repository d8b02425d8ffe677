package approval

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/dungeonq/dungeonq/internal/audit/record"
	"github.com/dungeonq/dungeonq/internal/base/database"
)

// oldSecretRetention is how long a replaced secret is kept, encrypted, so that it can be tried again.
const oldSecretRetention = 7 * 24 * time.Hour

// A LiveOldSecret is a replaced secret that its target accepts again, as when a database is restored from an older backup.
type LiveOldSecret struct {
	Target    string   `json:"target"`
	RequestID string   `json:"requestId"`
	Routes    []string `json:"routes"`
}

// RecheckOldSecrets tries each secret that was replaced in the last week, and alerts the Owner when one works
// again. It deletes the saved secrets of requests that were completed or abandoned longer ago than that.
func (s *Service) RecheckOldSecrets(ctx context.Context) ([]LiveOldSecret, error) {
	ended, err := endedRequestsWithProgress(s.db.Read(ctx))
	if err != nil {
		return nil, err
	}
	var live []LiveOldSecret
	var errs []error
	for _, r := range ended {
		if s.db.Now().Sub(r.endTime()) > oldSecretRetention {
			errs = append(errs, s.db.Update(ctx, func(tx *database.Tx) error {
				deleteProgress(tx, r.ID)
				return nil
			}))
			continue
		}
		routes, err := s.tryOldSecret(ctx, &r)
		errs = append(errs, err)
		if len(routes) > 0 {
			live = append(live, LiveOldSecret{Target: r.Target, RequestID: r.ID, Routes: routes})
		}
	}
	return live, errors.Join(errs...)
}

// endTime returns when the request was completed or abandoned. Database schema 1 did not
// record when one was abandoned, so for such a request the expiry of its manifest is used.
func (r *request) endTime() time.Time {
	switch {
	case r.Receipt != nil:
		return time.UnixMilli(r.Receipt.Body.CompletedAt)
	case r.endedAt != 0:
		return time.UnixMilli(r.endedAt)
	default:
		return time.UnixMilli(r.Manifest.ExpiresAt)
	}
}

// tryOldSecret returns the routes at which the secret that r replaced is accepted. It alerts the Owner whenever they change.
func (s *Service) tryOldSecret(ctx context.Context, r *request) ([]string, error) {
	t, ok := s.ResumableTarget(r.Target)
	if !ok || r.State != record.Completed { // An abandoned request never said that the old secret was dead.
		return nil, nil
	}
	claim, err := s.loadClaim(ctx, r)
	if err != nil {
		return nil, err
	}
	routes, err := t.Revived(ctx, claim.Progress)
	if err != nil {
		return nil, fmt.Errorf("try the old secret of %s: %w", r.Target, err)
	}
	where := strings.Join(routes, ", ")
	err = s.db.Update(ctx, func(tx *database.Tx) error {
		changed := setLiveRoutes(tx, r.ID, where)
		if changed && where != "" {
			sequence := r.appendEvent(tx, record.OldSecretRevived, "", where)
			s.alertOfLaterProblem(tx, r, sequence, "The old secret of "+r.Target+" is live again",
				"It is accepted at "+where+". Fix whatever `dungeonq target check` finds, and rotate again.")
		}
		return nil
	})
	return routes, err
}
