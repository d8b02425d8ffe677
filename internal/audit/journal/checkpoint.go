package journal

import (
	"context"
	"crypto"
	"crypto/ed25519"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/dungeonq/dungeonq/internal/audit/record"
	"github.com/dungeonq/dungeonq/internal/base/database"
	"github.com/dungeonq/dungeonq/internal/base/loop"
	"github.com/dungeonq/dungeonq/internal/base/refusal"
	"github.com/dungeonq/dungeonq/internal/base/secret"
)

const (
	signEvery = 400 * time.Millisecond
	// maxSigned is how many entries one checkpoint may add, which bounds the memory for making it.
	maxSigned = 1 << 16

	alteredRemedy = "; keep a copy of the database as it is, run `dungeonq doctor`, and restore from a backup."
)

// ErrAltered means that the database does not hold what was signed. Nothing repairs that.
var ErrAltered = refusal.New(refusal.Failed, "JOURNAL_MISMATCH", "the log does not match its signed checkpoint").WithRemedy(alteredRemedy)

// altered is [ErrAltered] with a more exact message.
func altered(format string, args ...any) error {
	return ErrAltered.Withf(format, args...).WithRemedy(alteredRemedy)
}

// A Checkpointer signs checkpoints, each of which states the log's size and the root of its tree.
//
// It signs only entries that are committed, and it shows a checkpoint to nobody until that is
// committed too. So no crash, and no race between processes, can leave two checkpoints that disagree.
type Checkpointer struct {
	DB  *database.DB
	Key crypto.Signer
	// Anchor is the path of a file outside the database that holds a recent checkpoint. Without it an
	// older copy of the database, whose checkpoint is just as well signed, could pass for the present one.
	Anchor string
}

func (n Checkpointer) publicKey() ed25519.PublicKey { return n.Key.Public().(ed25519.PublicKey) }

// Begin gives the log a new name, and signs what the checkpoint over held under it. A new installation
// needs that, and so does a restored one, whose future must not pass for that of the log it was copied from.
func (n Checkpointer) Begin(tx *database.Tx, installation string, over record.Checkpoint) {
	if over.Size == 0 {
		over.Root, _ = tlog.TreeHash(0, nil) // The root of an empty tree needs no reading, so this cannot fail.
	}
	c, err := record.SignCheckpoint(n.Key, "dungeonq/"+installation+"/"+secret.ID("log"), over.Size, over.Root)
	tx.Fail(err)
	tx.Exec(`DELETE FROM checkpoint`)
	tx.Exec(`INSERT INTO checkpoint (size, note) VALUES ($1, $2)`, c.Size, c.Note)
}

// Latest returns the last checkpoint, having checked its signature.
func (n Checkpointer) Latest(r database.Reader) (record.Checkpoint, error) {
	signed, err := database.Value[string](r, `SELECT note FROM checkpoint`)
	if err != nil && !errors.Is(err, database.ErrNoRow) {
		return record.Checkpoint{}, fmt.Errorf("read the checkpoint: %w", err)
	}
	c, err := record.OpenCheckpoint(signed, n.publicKey())
	if err != nil {
		return c, altered("the log's checkpoint is missing, or was not signed by this key")
	}
	return c, nil
}

// CountUnsigned returns the number of log entries that no checkpoint covers yet.
func CountUnsigned(r database.Reader) (int64, error) {
	return database.Value[int64](r, `SELECT (SELECT coalesce(max(position) + 1, 0) FROM entry) - size FROM checkpoint`)
}

// Sign returns a committed checkpoint that covers everything committed before the call.
func (n Checkpointer) Sign(ctx context.Context) (record.Checkpoint, error) {
	r := n.DB.Read(ctx)
	size, err := Size(r)
	if err != nil {
		return record.Checkpoint{}, err
	}
	for {
		c, err := n.anchored(r)
		if err != nil || c.Size >= size {
			return c, err
		}
		if err := n.extend(ctx, c, min(size, c.Size+maxSigned)); err != nil {
			return record.Checkpoint{}, err
		}
	}
}

// extend signs the log at a greater size. It stores nothing if another process has replaced from meanwhile.
func (n Checkpointer) extend(ctx context.Context, from record.Checkpoint, size int64) error {
	grown, err := growTree(n.DB.Read(ctx), from, size)
	if err != nil {
		return err
	}
	root, err := tlog.TreeHash(size, grown)
	if err != nil {
		return err
	}
	c, err := record.SignCheckpoint(n.Key, from.Origin, size, root)
	if err != nil {
		return fmt.Errorf("sign a checkpoint: %w", err)
	}
	return n.DB.Update(ctx, func(tx *database.Tx) error {
		if tx.Exec(`UPDATE checkpoint SET size = $1, note = $2 WHERE note = $3`, size, c.Note, from.Note) > 0 {
			grown.save(tx)
		}
		return nil
	})
}

// growTree returns the tree that from signed, with the leaves of the entries up to size added.
func growTree(r database.Reader, from record.Checkpoint, size int64) (*tree, error) {
	t := &tree{r: r, grown: map[tileKey][]byte{}}
	// Each stored hash that the new root will rest on is also part of the old root, so this checks them all.
	root, err := tlog.TreeHash(from.Size, t)
	if err != nil {
		return nil, err
	}
	if root != from.Root {
		return nil, ErrAltered
	}
	next := from.Size
	err = each(r, "", from.Size, size, func(e Entry) error {
		if e.Position != next {
			return ErrAltered
		}
		next++
		return t.addLeaf(e.Position, e.leaf())
	})
	if err != nil {
		return nil, err
	}
	if next != size {
		return nil, ErrAltered
	}
	return t, nil
}

// Run signs as the log grows, and once more when ctx ends. No reply waits for it. It returns an
// error only if the log was altered, and then at once.
func (n Checkpointer) Run(ctx context.Context) error {
	const name = "sign a checkpoint"
	var anchored record.Checkpoint
	sign := func() error {
		c, err := n.Sign(context.WithoutCancel(ctx))
		if err != nil || c == anchored {
			return err
		}
		anchored = c
		return n.writeAnchor(c)
	}
	job := loop.Job{Name: name, Every: signEvery, Round: func(context.Context) error {
		err := sign()
		if errors.Is(err, ErrAltered) {
			return loop.Fatal(err)
		}
		return err
	}}
	if err := job.Run(ctx); err != nil {
		return err
	}
	err := sign()
	if err != nil && !errors.Is(err, ErrAltered) {
		slog.Error(name, "error", err) // The next start signs what is left.
		return nil
	}
	return err
}
