package observer

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"net/http"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/dungeonq/dungeonq/internal/journal"
	"github.com/dungeonq/dungeonq/internal/record"
	"github.com/dungeonq/dungeonq/internal/store"
	"github.com/dungeonq/dungeonq/internal/web"
)

// An Update is the server's latest checkpoint, with the proof that it extends an earlier one.
type Update struct {
	Checkpoint string                 `json:"checkpoint"`
	Proof      tlog.TreeProof         `json:"proof"`
	Key        record.VerificationKey `json:"verificationKey"`
}

// ReadUpdate answers an Observer that holds the checkpoint of size from.
func ReadUpdate(r store.Reader, n journal.Notary, from int64) (Update, error) {
	c, err := n.Latest(r)
	if err != nil {
		return Update{}, err
	}
	proof, err := journal.Consistency(r, from, c.Size)
	return Update{c.Note, proof, record.Publish(n.Key.Public().(ed25519.PublicKey))}, err
}

// witness moves to the server's checkpoint only if that extends the one that it holds.
func (o *Observer) witness(ctx context.Context) error {
	var u Update
	if err := o.server.Do(ctx, http.MethodGet, fmt.Sprint("/observer/checkpoint?from=", o.report.Size),
		nil, &u); errors.Is(err, journal.ErrAltered) {
		return ErrMismatch.Saying("The server cannot prove its log: %s", web.Public(err).Message)
	} else if err != nil {
		return err
	}
	report := o.report
	report.Key = cmp.Or(report.Key, u.Key.PublicKey) // the first that it saw, unless it was given one
	key, err := record.ParseKey([]byte(report.Key))
	if err != nil {
		return ErrMismatch.Saying("The server gave no usable key.")
	}
	next, err := record.OpenCheckpoint(u.Checkpoint, key)
	if err != nil {
		return ErrMismatch.Saying("The server's checkpoint is not signed by %s.", record.KeyID(key))
	}
	if report.Checkpoint != "" {
		held, err := record.OpenCheckpoint(report.Checkpoint, key)
		switch {
		case err != nil:
			return ErrMismatch.Saying("The checkpoint that this Observer holds is not signed by %s.", record.KeyID(key))
		case next.Origin != held.Origin:
			return ErrMismatch.Saying("The log %s was replaced by %s. If that was a restore, start this Observer in a new directory.",
				held.Origin, next.Origin)
		case next.Size < held.Size:
			return ErrMismatch.Saying("Rollback: the log had %d entries, and now has %d.", held.Size, next.Size)
		case held.Size > 0 && tlog.CheckTree(u.Proof, next.Size, next.Root, held.Size, held.Root) != nil:
			return ErrMismatch.Saying("Fork: the log's first %d entries are no longer those that were signed.", held.Size)
		}
	}
	report.Checkpoint, report.Size = next.Note, next.Size
	if report == o.report {
		return nil
	}
	return o.save(ctx, report, nil)
}
