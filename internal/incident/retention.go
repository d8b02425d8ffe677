package incident

import (
	"context"
	"time"

	"github.com/dungeonq/dungeonq/internal/journal"
	"github.com/dungeonq/dungeonq/internal/store"
)

// Prune drops the stored calls of incidents that were closed by then. Their counts stay.
func Prune(ctx context.Context, n journal.Notary, closedBy time.Time) (pruned []string, _ error) {
	old, err := store.All(n.DB.Read(ctx), store.Column[string],
		`SELECT id FROM incident WHERE closed_at <> 0 AND closed_at <= $1 AND dropped < calls ORDER BY sequence`, closedBy.UnixMilli())
	for i := 0; i < len(old) && err == nil; i++ {
		err = n.Drop(ctx, old[i], func(tx *store.Tx, calls int64) {
			*storedIn(tx) -= calls
			tx.Swap(`UPDATE incident SET dropped = dropped + $1 WHERE id = $2`, calls, old[i])
		})
	}
	return old, err
}
