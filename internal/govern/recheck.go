package govern

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/dungeonq/dungeonq/internal/alert"
	"github.com/dungeonq/dungeonq/internal/record"
	"github.com/dungeonq/dungeonq/internal/store"
	"github.com/dungeonq/dungeonq/internal/target"
)

// watchFor is how long a replaced secret stays sealed, and is tried again.
const watchFor = 7 * 24 * time.Hour

// A Revival is a replaced secret that is accepted again.
type Revival struct {
	Target    string   `json:"target"`
	RequestID string   `json:"requestId"`
	Routes    []string `json:"routes"`
}

// Recheck tries each secret that was replaced in the last week, and alerts when one has come back to
// life. It forgets the secrets of older rotations, and of claims that were abandoned as long ago.
func (c *Control) Recheck(ctx context.Context) ([]Revival, error) {
	watched, failure := store.All(c.DB.Read(ctx), (*request).columns,
		selectRequest+`WHERE state IN ('COMPLETED', 'ABANDONED') AND id IN (SELECT request FROM memory)`)
	var revived []Revival
	for _, r := range watched {
		routes, err := c.recheck(ctx, &r)
		failure = errors.Join(failure, err)
		if len(routes) > 0 {
			revived = append(revived, Revival{r.Target, r.ID, routes})
		}
	}
	return revived, failure
}

// endTime returns when the claim was completed or abandoned. Database schema 1 did not record when
// one was abandoned, so there the expiry of its manifest stands in.
func (r *request) endTime() time.Time {
	switch {
	case r.Receipt != nil:
		return time.UnixMilli(r.Receipt.Body.CompletedAt)
	case r.endedAt != 0:
		return time.UnixMilli(r.endedAt)
	}
	return time.UnixMilli(r.Manifest.ExpiresAt)
}

func (c *Control) recheck(ctx context.Context, r *request) (routes []string, _ error) {
	if c.DB.Now().Sub(r.endTime()) > watchFor {
		return nil, c.DB.Update(ctx, func(tx *store.Tx) error {
			r.forget(tx)
			return nil
		})
	}
	t, ok := c.Targets[r.Target].(target.Real)
	if !ok || r.State != record.Completed { // Nobody has claimed that an abandoned rotation's old secret is dead.
		return nil, nil
	}
	claim, err := c.claim(ctx, r)
	if err != nil {
		return nil, err
	}
	if routes, err = t.Revived(ctx, claim.Progress); err != nil {
		return nil, err
	}
	where := strings.Join(routes, ", ")
	return routes, c.DB.Update(ctx, func(tx *store.Tx) error {
		if tx.Exec(`UPDATE request SET revived = $1 WHERE id = $2 AND revived <> $1`, where, r.ID) == 1 && where != "" {
			m := r.message(alert.Security, "The old secret of "+r.Target+" is live again")
			m.EventID = r.journal(tx, record.OldSecretRevived, "", where)
			note := "It is accepted at " + where + ". Mend whatever `dungeonq target check` finds, and rotate again."
			m.Facts = []alert.Fact{{Label: "Note", Value: note}}
			c.Outbox.Raise(tx, m)
		}
		return nil
	})
}

// Revived names the targets whose replaced secret was accepted at the last recheck.
func Revived(r store.Reader) ([]string, error) {
	return store.All(r, store.Column[string],
		`SELECT DISTINCT target FROM request WHERE id IN (SELECT request FROM memory) AND revived <> ''`)
}
