package govern

import (
	"context"
	"errors"
	"fmt"

	"github.com/dungeonq/dungeonq/internal/journal"
	"github.com/dungeonq/dungeonq/internal/secret"
	"github.com/dungeonq/dungeonq/internal/store"
	"github.com/dungeonq/dungeonq/internal/target"
)

// Survey reads back each target that a restore put in doubt, and notes the secret of each new generation for the next.
func (c *Control) Survey(ctx context.Context) error {
	type row struct {
		name, fingerprint string
		generation        int64
		doubted           bool
	}
	due, err := store.All(c.DB.Read(ctx), func(r *row) []any { return []any{&r.name, &r.fingerprint, &r.generation, &r.doubted} },
		`SELECT name, fingerprint, generation, doubted <> 0 FROM target
			WHERE config_digest <> '' AND (doubted <> 0 OR fingerprint = '' AND NOT `+isMadeUp+`)`)
	for _, was := range due {
		now, unread := was, error(nil)
		switch t := c.Targets[was.name].(type) {
		case nil:
			continue
		case target.Counted:
			now.generation, unread = t.Generation(ctx)
		case target.Real: // it keeps no count, so any change is one generation
			var current secret.Value
			current, unread = t.Current(ctx)
			now.fingerprint = c.fingerprint(current)
			if was.doubted && was.fingerprint != "" && now.fingerprint != was.fingerprint { // with none, the last change is counted already
				now.generation++
			}
		}
		if unread != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w", was.name, unread))
			continue
		}
		err = errors.Join(err, c.DB.Update(ctx, func(tx *store.Tx) error {
			if tx.Exec(`UPDATE target SET generation = $1, fingerprint = $2, doubted = 0
				WHERE name = $3 AND generation = $4 AND (doubted <> 0) = $5`,
				now.generation, now.fingerprint, was.name, was.generation, was.doubted) == 1 && was.doubted {
				journal.Append(tx, journal.Fact{Kind: "TARGET_READ_BACK", Subject: was.name, Details: struct {
					Stored int64 `json:"storedGeneration"`
					Found  int64 `json:"generation"`
				}{was.generation, now.generation}})
				if now.generation != was.generation {
					fence(tx, was.name, "The target had changed since the backup.")
				}
			}
			return nil
		}))
	}
	return err
}
