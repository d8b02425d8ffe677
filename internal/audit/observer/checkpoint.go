package observer

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"net/http"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/dungeonq/dungeonq/internal/audit/journal"
	"github.com/dungeonq/dungeonq/internal/audit/record"
	"github.com/dungeonq/dungeonq/internal/base/canon"
	"github.com/dungeonq/dungeonq/internal/base/database"
	"github.com/dungeonq/dungeonq/internal/base/web"
)

// An Update is the server's latest checkpoint, with the proof that it extends an earlier one.
type Update struct {
	Checkpoint string                 `json:"checkpoint"`
	Proof      tlog.TreeProof         `json:"proof"`
	Key        record.VerificationKey `json:"verificationKey"`
}

// ReadUpdate runs in the server. It answers an Observer that holds the checkpoint of size from.
func ReadUpdate(r database.Reader, checkpointer journal.Checkpointer, from int64) (Update, error) {
	latest, err := checkpointer.Latest(r)
	if err != nil {
		return Update{}, fmt.Errorf("read the latest checkpoint: %w", err)
	}
	proof, err := journal.Consistency(r, from, latest.Size)
	if err != nil {
		return Update{}, fmt.Errorf("prove that the log extends size %d: %w", from, err)
	}
	key := record.Publish(checkpointer.Key.Public().(ed25519.PublicKey))
	return Update{Checkpoint: latest.Note, Proof: proof, Key: key}, nil
}

// updateCheckpoint fetches the server's latest checkpoint, and saves it only if it extends the one that the Observer holds.
func (o *Observer) updateCheckpoint(ctx context.Context) error {
	var update Update
	err := o.server.Do(ctx, http.MethodGet, fmt.Sprint("/observer/checkpoint?from=", o.report.Size), nil, &update)
	if errors.Is(err, journal.ErrAltered) {
		return ErrMismatch.Withf("The server cannot prove its log: %s", web.PublicError(err).Message)
	}
	if err != nil {
		return fmt.Errorf("fetch the checkpoint: %w", err)
	}
	report := o.report
	report.Key = cmp.Or(report.Key, update.Key.PublicKey) // Unless it was given a key, it trusts the first that it sees.
	key, err := record.ParseKey([]byte(report.Key))
	if err != nil {
		return ErrMismatch.Withf("The server did not send a usable public key.")
	}
	next, err := record.OpenCheckpoint(update.Checkpoint, key)
	if err != nil {
		return ErrMismatch.Withf("The server's checkpoint is not signed by %s.", canon.KeyID(key))
	}
	if report.Checkpoint != "" {
		held, err := record.OpenCheckpoint(report.Checkpoint, key)
		if err != nil {
			return ErrMismatch.Withf("The checkpoint that this Observer holds is not signed by %s.", canon.KeyID(key))
		}
		if err := checkExtends(held, next, update.Proof); err != nil {
			return err
		}
	}
	report.Checkpoint = next.Note
	report.Size = next.Size
	if report == o.report {
		return nil
	}
	return o.save(ctx, report, nil)
}

// checkExtends requires next to be a checkpoint of the same log as held, with entries only added at its end.
func checkExtends(held, next record.Checkpoint, proof tlog.TreeProof) error {
	if next.Origin != held.Origin {
		return ErrMismatch.Withf("The log %s was replaced by %s. If that was a restore, start this Observer in a new directory.",
			held.Origin, next.Origin)
	}
	if next.Size < held.Size {
		return ErrMismatch.Withf("Rollback: the log had %d entries, and now has %d.", held.Size, next.Size)
	}
	if held.Size > 0 && tlog.CheckTree(proof, next.Size, next.Root, held.Size, held.Root) != nil {
		return ErrMismatch.Withf("Fork: the log's first %d entries are no longer those that were signed.", held.Size)
	}
	return nil
}
