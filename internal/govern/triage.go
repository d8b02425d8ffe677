package govern

import (
	"context"

	"github.com/dungeonq/dungeonq/internal/auth"
	"github.com/dungeonq/dungeonq/internal/incident"
	"github.com/dungeonq/dungeonq/internal/record"
	"github.com/dungeonq/dungeonq/internal/store"
)

// Acknowledge records that a person has seen an incident.
func (c *Control) Acknowledge(ctx context.Context, by auth.Caller, id string, a incident.Assessment) error {
	return auth.As(ctx, c.DB, by, auth.Triage, func(tx *store.Tx, name string) error { return incident.Acknowledge(tx, name, id, a) })
}

// Close ends an incident and denies its unclaimed requests.
func (c *Control) Close(ctx context.Context, by auth.Caller, id string, a incident.Assessment) error {
	return auth.As(ctx, c.DB, by, auth.Triage, func(tx *store.Tx, name string) error {
		if err := incident.Close(tx, name, id, a); err != nil {
			return err
		}
		for _, r := range unclaimed(tx, `incident = $1`, id) {
			r.move(tx, record.Denied, record.RotationDenied, name, "Its incident was closed.")
		}
		return nil
	})
}
