package incident

import (
	"context"
	"time"

	"github.com/dungeonq/dungeonq/internal/journal"
	"github.com/dungeonq/dungeonq/internal/store"
)

// Pruned are the ids whose calls were dropped.
type Pruned struct {
	Incidents []string `json:"incidents"`
	Decoys    []string `json:"decoys"`
}

// Prune drops the stored calls of incidents that were closed by then, and those outside
// any incident of decoys that were revoked by then. Neither can get more. Their counts stay.
func Prune(ctx context.Context, n journal.Notary, by time.Time) (p Pruned, err error) {
	if p.Incidents, err = prune(ctx, n, "incident", "closed_at", by); err == nil {
		p.Decoys, err = prune(ctx, n, "decoy", "revoked_at", by)
	}
	return p, err
}

func prune(ctx context.Context, n journal.Notary, table, endedAt string, by time.Time) ([]string, error) {
	old, err := store.All(n.DB.Read(ctx), store.Column[string],
		`SELECT id FROM `+table+` WHERE `+endedAt+` BETWEEN 1 AND $1 AND dropped < calls ORDER BY sequence`, by.UnixMilli())
	if err != nil {
		return nil, err
	}
	for _, id := range old {
		if err := n.Drop(ctx, id, func(tx *store.Tx, calls int64) {
			*storedIn(tx) -= calls
			tx.Swap(`UPDATE `+table+` SET dropped = dropped + $1 WHERE id = $2`, calls, id)
		}); err != nil {
			return nil, err
		}
	}
	return old, nil
}
