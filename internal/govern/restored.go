package govern

import (
	"github.com/dungeonq/dungeonq/internal/record"
	"github.com/dungeonq/dungeonq/internal/store"
)

var errDoubted = ErrPrecondition.Saying("The target has not been read back since a restore. Run `dungeonq target check`.")

// Restored ends every request that a backup held open, since the world has moved on from it.
func (c *Control) Restored(tx *store.Tx) {
	claims, err := store.All(tx, (*request).columns, selectRequest+`WHERE state IN ('CLAIMED', 'UNKNOWN')`)
	tx.Fail(err)
	for _, r := range unclaimed(tx, `target <> ''`) {
		r.move(tx, record.Fenced, record.RotationFenced, "", "The installation was restored from a backup.")
	}
	for i := range claims {
		c.abandon(tx, &claims[i], "host", "The installation was restored from a backup taken during this claim.")
	}
	tx.Exec(`UPDATE target SET doubted = 1`)
}
