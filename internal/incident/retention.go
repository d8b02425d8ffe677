package incident

import (
	"context"
	"time"

	"github.com/dungeonq/dungeonq/internal/journal"
	"github.com/dungeonq/dungeonq/internal/store"
)

// Prune drops the stored calls of incidents that were closed by then, and returns their ids. Their counts stay.
func Prune(ctx context.Context, n journal.Notary, closedBy time.Time) ([]string, error) {
	old, err := store.All(n.DB.Read(ctx), store.Column[string],
		`SELECT id FROM incident WHERE closed_at <> 0 AND closed_at <= $1 AND dropped < calls ORDER BY sequence`, closedBy.UnixMilli())
	if err != nil {
		return nil, err
	}
	for _, id := range old {
		if err := n.Drop(ctx, id, func(tx *store.Tx, calls int64) {
			*storedIn(tx) -= calls
			tx.Swap(`UPDATE incident SET dropped = dropped + $1 WHERE id = $2`, calls, id)
		}); err != nil {
			return nil, err
		}
	}
	return old, nil
}
