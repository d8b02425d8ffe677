package journal

import (
	"cmp"
	"context"
	"crypto"
	"crypto/ed25519"
	"errors"
	"log/slog"
	"os"
	"time"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/dungeonq/dungeonq/internal/record"
	"github.com/dungeonq/dungeonq/internal/secret"
	"github.com/dungeonq/dungeonq/internal/store"
)

const (
	signEvery = 400 * time.Millisecond
	maxSigned = 1 << 16 // entries added by one checkpoint, which bounds its memory
	remedy    = "; keep a copy of the database as it is, run `dungeonq doctor`, and restore from a backup."
)

// ErrAltered means that the database does not hold what was signed. Nothing repairs that.
var ErrAltered = record.Refuse(record.Failed, "JOURNAL_MISMATCH", "the log does not match its signed checkpoint"+remedy)

// A Notary signs checkpoints over the log. It signs only what is committed,
// and shows a checkpoint only once that is committed too, so two that disagree
// can never be seen. Any number of processes may do so at once.
type Notary struct {
	DB  *store.DB
	Key crypto.Signer
	// Anchor is a file outside the database that holds a recent checkpoint, so
	// that an older one, which is as well signed, cannot be put in its place.
	Anchor string
}

// Begin names a new log, over whatever the last one held: for a new
// installation, or a restored one, whose future must not pass for the old log's.
func (n Notary) Begin(tx *store.Tx, installation string, over record.Checkpoint) {
	if over.Size == 0 {
		over.Root, _ = tlog.TreeHash(0, nil) // it reads nothing
	}
	c, err := record.SignCheckpoint(n.Key, "dungeonq/"+installation+"/"+secret.ID("log"), over.Size, over.Root)
	tx.Fail(err)
	tx.Exec(`DELETE FROM checkpoint`)
	tx.Exec(`INSERT INTO checkpoint VALUES ($1, $2)`, c.Size, c.Note)
}

// Latest returns the last checkpoint, having checked its signature.
func (n Notary) Latest(r store.Reader) (record.Checkpoint, error) {
	signed, err := store.Value[string](r, `SELECT note FROM checkpoint`)
	if err := store.Or(err, nil); err != nil {
		return record.Checkpoint{}, err
	}
	c, err := record.OpenCheckpoint(signed, n.Key.Public().(ed25519.PublicKey))
	if err != nil {
		return c, ErrAltered.Saying("the log's checkpoint is missing, or was not signed by this key%s", remedy)
	}
	return c, nil
}

// anchored is [Notary.Latest], if that extends the anchor and the log reaches it.
func (n Notary) anchored(r store.Reader) (record.Checkpoint, error) {
	signed, _ := os.ReadFile(n.Anchor) // first, so that it cannot be the newer; a new replica has none
	c, err := n.Latest(r)
	if err != nil {
		return c, err
	}
	if size, err := Size(r); err != nil || size < c.Size {
		return c, cmp.Or(err, error(ErrAltered.Saying("the log ends at %d of its %d signed entries%s", size, c.Size, remedy)))
	}
	held, unsigned := record.OpenCheckpoint(string(signed), n.Key.Public().(ed25519.PublicKey))
	if unsigned != nil || held.Origin != c.Origin || held.Size == 0 || held == c { // a restore begins another log
		return c, nil //nolint:nilerr // there is nothing to hold it to
	}
	proof, err := Consistency(r, held.Size, c.Size)
	if err == nil && tlog.CheckTree(proof, c.Size, c.Root, held.Size, held.Root) != nil {
		err = ErrAltered.Saying(
			"the database is older than, or differs from, the checkpoint in %s; put backups back only with `dungeonq restore`.", n.Anchor)
	}
	return c, err
}

// IsBehindAnchor reports whether the database has a sound checkpoint that does not extend the one in the anchor file.
func (n Notary) IsBehindAnchor(r store.Reader) bool {
	if _, err := n.Latest(r); err != nil {
		return false
	}
	_, err := n.anchored(r)
	return errors.Is(err, ErrAltered)
}

// anchor need not be synced: an older one is only weaker.
func (n Notary) anchor(c record.Checkpoint) error {
	if err := os.WriteFile(n.Anchor+".new", []byte(c.Note), 0o600); err != nil {
		return err
	}
	return os.Rename(n.Anchor+".new", n.Anchor)
}

// Sign returns a committed checkpoint that covers everything committed before the call.
func (n Notary) Sign(ctx context.Context) (record.Checkpoint, error) {
	r := n.DB.Read(ctx)
	size, err := Size(r)
	for err == nil {
		var c record.Checkpoint
		if c, err = n.anchored(r); err != nil || c.Size >= size {
			return c, err
		}
		err = n.extend(ctx, c, min(size, c.Size+maxSigned))
	}
	return record.Checkpoint{}, err
}

func (n Notary) extend(ctx context.Context, from record.Checkpoint, size int64) error {
	t := &tree{r: n.DB.Read(ctx), grown: map[tileKey][]byte{}}
	// Every hash that the new root will rest on is part of the old one.
	if root, err := tlog.TreeHash(from.Size, t); err != nil || root != from.Root {
		return cmp.Or(err, error(ErrAltered))
	}
	next := from.Size
	if err := walkPages(t.r, "", from.Size, size, false, func(e Entry) error {
		next++
		if e.Position != next-1 {
			return ErrAltered
		}
		return t.extend(e.Position, e.leaf())
	}); err != nil || next != size {
		return cmp.Or(err, error(ErrAltered))
	}
	root, err := tlog.TreeHash(size, t)
	if err != nil {
		return err
	}
	c, err := record.SignCheckpoint(n.Key, from.Origin, size, root)
	if err != nil {
		return err
	}
	return n.DB.Update(ctx, func(tx *store.Tx) error {
		if tx.Exec(`UPDATE checkpoint SET size = $1, note = $2 WHERE note = $3`, size, c.Note, from.Note) == 0 {
			return nil // another process got there first
		}
		for key, hashes := range t.grown {
			tx.Exec(`INSERT INTO tile VALUES ($1, $2, $3) ON CONFLICT (level, n) DO UPDATE SET hashes = $3`, key.level, key.n, hashes)
		}
		return nil
	})
}

// Keep signs as the log grows, off the path of any reply, and once more when
// ctx ends. It returns early only if the log was altered.
func (n Notary) Keep(ctx context.Context) error {
	var held record.Checkpoint
	for failing, last := false, false; !last; {
		select {
		case <-ctx.Done():
			last = true
		case <-time.After(signEvery):
		}
		c, err := n.Sign(context.WithoutCancel(ctx))
		if err == nil && c != held {
			held, err = c, n.anchor(c)
		}
		if errors.Is(err, ErrAltered) {
			return err
		} else if err != nil && !failing {
			slog.Error("sign a checkpoint", "error", err)
		}
		failing = err != nil
	}
	return nil
}
