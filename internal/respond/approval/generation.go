package approval

import (
	"context"
	"errors"
	"fmt"

	"github.com/dungeonq/dungeonq/internal/audit/journal"
	"github.com/dungeonq/dungeonq/internal/base/database"
	"github.com/dungeonq/dungeonq/internal/respond/target"
)

// A generationRow is what the database holds for telling whether a target has changed behind its back.
type generationRow struct {
	target      string
	generation  int64
	fingerprint string // of the secret at this generation; empty until it has been read
	needsResync bool   // the database has been restored since the target was last read
}

// SyncGenerations brings the stored generations up to date after a restore.
//
// A target that keeps its own count is asked for it. A real credential keeps none, so the database
// holds a fingerprint of the secret at the current generation, which this also takes after each
// rotation. If the secret is different after a restore, that counts as one generation, however
// many rotations there really were.
func (s *Service) SyncGenerations(ctx context.Context) error {
	due, err := generationsToSync(s.db.Read(ctx))
	if err != nil {
		return fmt.Errorf("read the targets: %w", err)
	}
	var errs []error
	for _, stored := range due {
		if s.targets[stored.target] == nil {
			continue
		}
		if err := s.syncGeneration(ctx, stored); err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", stored.target, err))
		}
	}
	return errors.Join(errs...)
}

func (s *Service) syncGeneration(ctx context.Context, stored generationRow) error {
	found, err := s.readGeneration(ctx, stored)
	if err != nil {
		return err
	}
	return s.db.Update(ctx, func(tx *database.Tx) error {
		swapped := swapGeneration(tx, stored, found)
		if !swapped || !stored.needsResync {
			return nil
		}
		details := struct {
			Stored int64 `json:"storedGeneration"`
			Found  int64 `json:"generation"`
		}{stored.generation, found.generation}
		journal.Append(tx, journal.Fact{Kind: "TARGET_READ_BACK", Subject: stored.target, Details: details})
		if found.generation != stored.generation {
			fenceRequestsFor(tx, stored.target, "The target had changed since the backup.")
		}
		return nil
	})
}

// readGeneration asks a target what its row should hold.
func (s *Service) readGeneration(ctx context.Context, stored generationRow) (generationRow, error) {
	found := stored
	switch t := s.targets[stored.target].(type) {
	case target.GenerationReader:
		generation, err := t.Generation(ctx)
		if err != nil {
			return generationRow{}, err
		}
		found.generation = generation
	case target.Resumable:
		current, err := t.Current(ctx)
		if err != nil {
			return generationRow{}, err
		}
		found.fingerprint = s.fingerprint(current)
		// A backup with no fingerprint was taken during or just after a rotation, and that one is counted already.
		if stored.needsResync && stored.fingerprint != "" && found.fingerprint != stored.fingerprint {
			found.generation++
		}
	}
	return found, nil
}
