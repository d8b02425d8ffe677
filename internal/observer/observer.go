package observer

import (
	"context"
	"crypto/ed25519"
	"embed"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"path/filepath"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/dungeonq/dungeonq/internal/canon"
	"github.com/dungeonq/dungeonq/internal/record"
	"github.com/dungeonq/dungeonq/internal/store"
	"github.com/dungeonq/dungeonq/internal/web"
	"github.com/dungeonq/dungeonq/internal/world"
)

//go:embed migrations/*.sql
var schema embed.FS

const (
	poll      = 200 * time.Millisecond
	heartbeat = 20 * time.Second
	maxWorlds = 20_000 // in memory
)

// ErrMismatch means that the server's record cannot be true.
var ErrMismatch = record.Refuse(record.Failed, "OBSERVER_MISMATCH", "The server's record does not hold.")

// An Observer follows one server.
type Observer struct {
	db     *store.DB
	server web.Client
	packs  map[string]*world.Map
	// worlds spares a restore for each step. It holds only what has been saved.
	worlds map[string]*world.State
	report Report
}

// Open returns the Observer whose store is in dir. The server's URL ends in /api/v1.
func Open(ctx context.Context, dir string, server web.Client) (*Observer, error) {
	db, err := store.Open(ctx, filepath.Join(dir, "observer.db"), schema, time.Now)
	if err != nil {
		return nil, err
	}
	o := &Observer{db: db, server: server, packs: map[string]*world.Map{}, worlds: map[string]*world.State{}}
	o.report, err = store.One(db.Read(ctx), func(r *Report) []any { return []any{store.JSON(r)} }, `SELECT report FROM progress`)
	if err := store.Or(err, nil); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return o, nil
}

// Trust holds the server to this key, rather than to the first that it shows.
func (o *Observer) Trust(key ed25519.PublicKey) { o.report.Key = record.Publish(key).PublicKey }

// Close closes the Observer's store.
func (o *Observer) Close() error { return o.db.Close() }

// Follow keeps up with the server until ctx ends or the record fails. A server
// that cannot be reached is waited for; one that refuses the token is not.
func (o *Observer) Follow(ctx context.Context) error {
	var (
		told   Report // the last that the server took
		toldAt time.Time
	)
	for failing := false; ; {
		more, err := false, o.witness(ctx)
		if err == nil {
			more, err = o.advance(ctx)
		}
		if errors.Is(err, ErrMismatch) || err == nil && (o.report != told || time.Since(toldAt) > heartbeat) {
			if err = o.tell(ctx, err); err == nil {
				told, toldAt = o.report, time.Now()
			}
		}
		switch {
		case ctx.Err() != nil:
			return nil //nolint:nilerr // being stopped is no failure
		case errors.Is(err, ErrMismatch), errors.Is(err, web.ErrToken):
			return err
		case err != nil && !failing:
			slog.Warn("the Observer cannot follow the server, and will keep trying", "error", err)
		}
		failing = err != nil
		if failing || !more {
			select {
			case <-ctx.Done():
			case <-time.After(poll):
			}
		}
	}
}

// CatchUp checks all that the server has now, and reports how far that is.
func (o *Observer) CatchUp(ctx context.Context) (Report, error) {
	err := o.witness(ctx)
	for more := true; more && err == nil; {
		more, err = o.advance(ctx)
	}
	if err != nil && !errors.Is(err, ErrMismatch) {
		return o.report, err
	}
	return o.report, o.tell(ctx, err)
}

// tell reports to the server. A mismatch stands whether or not the server listens.
func (o *Observer) tell(ctx context.Context, mismatch error) error {
	report := o.report
	if mismatch != nil {
		report.Problem = web.Public(mismatch).Message
	}
	if err := o.server.Do(ctx, http.MethodPost, "/observer/report", report, nil); mismatch == nil {
		return err
	}
	return mismatch
}

// advance recomputes one page of the feed, and stores it before it counts as acknowledged.
func (o *Observer) advance(ctx context.Context) (more bool, err error) {
	var feed Feed
	if err := o.server.Do(ctx, http.MethodGet, fmt.Sprint("/observer/feed?after=", o.report.Position), nil, &feed); err != nil {
		return false, err
	}
	report, worlds := o.report, map[string]*world.Replay{}
	for _, step := range feed.Steps {
		if worlds[step.WorldID] == nil {
			state, err := o.world(ctx, step)
			if err != nil {
				return false, err
			}
			worlds[step.WorldID] = world.NewReplay(state)
		}
		event, err := worlds[step.WorldID].Next(step.Event)
		if err != nil {
			return false, ErrMismatch.Saying("The event at position %d does not replay: %v", step.Position, err)
		}
		report.Position = step.Position
		report.Events++
		report.LastDigest = event.Digest
	}
	if report == o.report {
		return false, nil
	}
	return len(feed.Steps) == feedSize, o.save(ctx, report, worlds)
}

func (o *Observer) save(ctx context.Context, report Report, worlds map[string]*world.Replay) error {
	if err := o.db.Update(ctx, func(tx *store.Tx) error {
		for id, replay := range worlds {
			tx.Exec(`INSERT INTO world VALUES ($1, $2, $3) ON CONFLICT (id) DO UPDATE SET snapshot = $3`,
				id, replay.State().Map.Digest(), string(replay.State().Snapshot()))
		}
		tx.Exec(`INSERT INTO progress VALUES (1, $1) ON CONFLICT (id) DO UPDATE SET report = $1`, string(canon.JSON(report)))
		return nil
	}); err != nil {
		return err
	}
	o.report = report
	if len(o.worlds) > maxWorlds {
		clear(o.worlds)
	}
	for id, replay := range worlds {
		o.worlds[id] = replay.State()
	}
	return nil
}

// world returns a step's world as the Observer last computed it, on the pack that it first saw.
func (o *Observer) world(ctx context.Context, step Step) (*world.State, error) {
	if state := o.worlds[step.WorldID]; state != nil {
		return state, nil
	}
	type row struct {
		pack     string
		snapshot []byte
	}
	kept, err := store.One(o.db.Read(ctx), func(w *row) []any { return []any{&w.pack, &w.snapshot} },
		`SELECT pack, snapshot FROM world WHERE id = $1`, step.WorldID)
	if errors.Is(err, store.ErrNoRow) {
		kept.pack = step.Pack
	} else if err != nil {
		return nil, err
	}
	if o.packs[kept.pack] == nil {
		var pack jsontext.Value
		if err := o.server.Do(ctx, http.MethodGet, "/observer/packs/"+kept.pack, nil, &pack); err != nil {
			return nil, err
		}
		m, err := world.ParsePack(pack)
		if err != nil || m.Digest() != kept.pack {
			return nil, ErrMismatch.Saying("The pack of world %s is not the one that its digest names.", step.WorldID)
		}
		o.packs[kept.pack] = m
	}
	if kept.snapshot != nil {
		return world.Restore(o.packs[kept.pack], kept.snapshot)
	}
	start, err := world.New(o.packs[kept.pack], step.WorldID, step.Epoch)
	if err != nil {
		return nil, ErrMismatch.Saying("The world at position %d has no valid identity.", step.Position)
	}
	return start, nil
}
