package observer

import (
	"context"
	"embed"
	"fmt"
	"path/filepath"
	"time"

	"github.com/dungeonq/dungeonq/internal/audit/world"
	"github.com/dungeonq/dungeonq/internal/base/canon"
	"github.com/dungeonq/dungeonq/internal/base/database"
)

// This file holds the queries on the Observer's own database.

//go:embed migrations/*.sql
var schema embed.FS

const maxCachedWorlds = 20_000

func openStore(ctx context.Context, dir string) (*database.DB, error) {
	return database.Open(ctx, filepath.Join(dir, "observer.db"), schema, time.Now)
}

// loadProgress returns the saved report, which is empty for a new Observer.
func loadProgress(r database.Reader) (Report, error) {
	report, err := database.One(r, func(report *Report) []any { return []any{database.JSON(report)} }, `SELECT report FROM progress`)
	return report, database.IfNoRow(err, nil)
}

type savedWorld struct {
	packDigest string
	snapshot   []byte
}

func loadWorld(r database.Reader, id string) (savedWorld, error) {
	return database.One(r, func(w *savedWorld) []any { return []any{&w.packDigest, &w.snapshot} },
		`SELECT pack, snapshot FROM world WHERE id = $1`, id)
}

// save commits a report together with the worlds that it accounts for, and only then updates the Observer's memory.
func (o *Observer) save(ctx context.Context, report Report, replays map[string]*world.Replay) error {
	err := o.db.Update(ctx, func(tx *database.Tx) error {
		for id, replay := range replays {
			state := replay.State()
			tx.Exec(`INSERT INTO world (id, pack, snapshot) VALUES ($1, $2, $3) ON CONFLICT (id) DO UPDATE SET snapshot = $3`,
				id, state.Map.Digest(), string(state.Snapshot()))
		}
		tx.Exec(`INSERT INTO progress (id, report) VALUES (1, $1) ON CONFLICT (id) DO UPDATE SET report = $1`, string(canon.JSON(report)))
		return nil
	})
	if err != nil {
		return fmt.Errorf("save the Observer's progress: %w", err)
	}
	o.report = report
	if len(o.worlds) > maxCachedWorlds {
		clear(o.worlds)
	}
	for id, replay := range replays {
		o.worlds[id] = replay.State()
	}
	return nil
}
