package journal

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/dungeonq/dungeonq/internal/audit/record"
	"github.com/dungeonq/dungeonq/internal/base/database"
)

// anchored is [Checkpointer.Latest], provided that the log is as long as that checkpoint says, and extends the anchor's.
func (n Checkpointer) anchored(r database.Reader) (record.Checkpoint, error) {
	// The anchor is read first, so that it cannot be the newer of the two only because time has passed.
	anchor, hasAnchor := n.readAnchor()
	c, err := n.Latest(r)
	if err != nil {
		return c, err
	}
	size, err := Size(r)
	if err != nil {
		return c, err
	}
	if size < c.Size {
		return c, altered("the log ends at %d of its %d signed entries", size, c.Size)
	}
	isSameLog := hasAnchor && anchor.Origin == c.Origin // A restore begins a log of another name.
	if !isSameLog || anchor.Size == 0 || anchor == c {
		return c, nil
	}
	proof, err := Consistency(r, anchor.Size, c.Size)
	if err != nil {
		return c, err
	}
	if tlog.CheckTree(proof, c.Size, c.Root, anchor.Size, anchor.Root) != nil {
		return c, ErrAltered.Withf("the database is older than, or differs from, the checkpoint in %s", n.Anchor).
			WithRemedy("put backups back only with `dungeonq restore`.")
	}
	return c, nil
}

// IsBehindAnchor reports whether the database has a sound checkpoint that does not extend the one in the anchor file.
func (n Checkpointer) IsBehindAnchor(r database.Reader) bool {
	if _, err := n.Latest(r); err != nil {
		return false
	}
	_, err := n.anchored(r)
	return errors.Is(err, ErrAltered)
}

// readAnchor reports false if there is no sound anchor, as on a new replica.
func (n Checkpointer) readAnchor() (record.Checkpoint, bool) {
	signed, err := os.ReadFile(n.Anchor)
	if err != nil {
		return record.Checkpoint{}, false
	}
	c, err := record.OpenCheckpoint(string(signed), n.publicKey())
	return c, err == nil
}

// writeAnchor does not sync the file, since an anchor that a crash leaves older is only a weaker check.
func (n Checkpointer) writeAnchor(c record.Checkpoint) error {
	next := n.Anchor + ".new"
	if err := os.WriteFile(next, []byte(c.Note), 0o600); err != nil {
		return fmt.Errorf("write the anchor: %w", err)
	}
	return os.Rename(next, n.Anchor)
}
