package observer

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/dungeonq/dungeonq/internal/audit/world"
	"github.com/dungeonq/dungeonq/internal/base/database"
)

// replayPage fetches and replays the next page of the feed, and reports whether more may follow.
// The page counts as checked only once all of it has replayed and been saved.
func (o *Observer) replayPage(ctx context.Context) (more bool, err error) {
	var feed Feed
	if err := o.server.Do(ctx, http.MethodGet, fmt.Sprint("/observer/feed?after=", o.report.Position), nil, &feed); err != nil {
		return false, fmt.Errorf("fetch the feed: %w", err)
	}
	if len(feed.Steps) == 0 {
		return false, nil
	}
	report := o.report
	replays := map[string]*world.Replay{}
	for _, step := range feed.Steps {
		if replays[step.WorldID] == nil {
			state, err := o.stateBefore(ctx, step)
			if err != nil {
				return false, err
			}
			replays[step.WorldID] = world.NewReplay(state)
		}
		event, err := replays[step.WorldID].Next(step.Event)
		if err != nil {
			return false, ErrMismatch.Withf("The event at position %d does not replay: %v", step.Position, err)
		}
		report.Position = step.Position
		report.Events++
		report.LastDigest = event.Digest
	}
	if err := o.save(ctx, report, replays); err != nil {
		return false, err
	}
	return len(feed.Steps) == feedSize, nil
}

// stateBefore returns a step's world as the Observer last computed it. A known world keeps the pack
// with which it was first seen, whatever the step says, so the server cannot change its rules midway.
func (o *Observer) stateBefore(ctx context.Context, step Step) (*world.State, error) {
	if state := o.worlds[step.WorldID]; state != nil {
		return state, nil
	}
	saved, err := loadWorld(o.db.Read(ctx), step.WorldID)
	if errors.Is(err, database.ErrNoRow) {
		return o.newWorld(ctx, step)
	}
	if err != nil {
		return nil, fmt.Errorf("read world %s: %w", step.WorldID, err)
	}
	m, err := o.pack(ctx, saved.packDigest, step.WorldID)
	if err != nil {
		return nil, err
	}
	return world.Restore(m, saved.snapshot)
}

func (o *Observer) newWorld(ctx context.Context, step Step) (*world.State, error) {
	m, err := o.pack(ctx, step.Pack, step.WorldID)
	if err != nil {
		return nil, err
	}
	start, err := world.New(m, step.WorldID, step.Epoch)
	if err != nil {
		return nil, ErrMismatch.Withf("The world at position %d has an invalid id or epoch.", step.Position)
	}
	return start, nil
}

// pack returns the pack with this digest, fetching it the first time.
func (o *Observer) pack(ctx context.Context, digest, worldID string) (*world.Map, error) {
	if m := o.packs[digest]; m != nil {
		return m, nil
	}
	var pack jsontext.Value
	if err := o.server.Do(ctx, http.MethodGet, "/observer/packs/"+digest, nil, &pack); err != nil {
		return nil, fmt.Errorf("fetch a pack: %w", err)
	}
	m, err := world.ParsePack(pack)
	if err != nil || m.Digest() != digest {
		return nil, ErrMismatch.Withf("The pack of world %s does not match its digest.", worldID)
	}
	o.packs[digest] = m
	return m, nil
}
