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

// Recheck tries each secret that was replaced in the last week, and alerts when
// one has come back to life. Older ones it forgets.
func (c *Control) Recheck(ctx context.Context) (revived []Revival, _ error) {
	watched, err := store.All(c.DB.Read(ctx), (*request).columns,
		selectRequest+`WHERE state = 'COMPLETED' AND id IN (SELECT request FROM memory)`)
	for i := range watched {
		r := &watched[i]
		if c.DB.Now().Sub(time.UnixMilli(r.Receipt.Body.CompletedAt)) > watchFor {
			err = errors.Join(err,
				c.DB.Update(ctx, func(tx *store.Tx) error { tx.Exec(`DELETE FROM memory WHERE request = $1`, r.ID); return nil }))
			continue
		}
		t, ok := c.Targets[r.Target].(target.Real)
		claim, unread := c.claim(ctx, r)
		err = errors.Join(err, unread)
		if !ok || unread != nil {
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
				told.Checks = nil
				told.Approvals = nil
				told.Note = "It is accepted at " + where + ". Rotate again."
				c.tell(tx, &told, r.journal(tx, record.OldSecretRevived, "", where), alert.Security, "The old secret of %s is live again")
			}
			return nil
		}))
	}
	return revived, err
}

// Revived names the targets whose replaced secret was accepted at the last recheck.
func Revived(r store.Reader) ([]string, error) {
	return store.All(r, store.Column[string],
		`SELECT DISTINCT target FROM request WHERE id IN (SELECT request FROM memory) AND revived <> ''`)
}
