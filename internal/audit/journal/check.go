package journal

import (
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"

	"github.com/dungeonq/dungeonq/internal/audit/record"
	"github.com/dungeonq/dungeonq/internal/base/canon"
	"github.com/dungeonq/dungeonq/internal/base/database"
)

// checkedAtStart is how many of the last signed entries [Checkpointer.Check] reads.
const checkedAtStart = 1024

// Check compares the end of the log, and the last signed journal event, with the latest checkpoint.
// Its time does not grow with the log. That event's digest covers every earlier event, so a chain
// that somebody altered and then hashed again fails here, however far back the change was.
func (n Checkpointer) Check(r database.Reader) error {
	c, err := n.anchored(r)
	if err != nil || c.Size == 0 {
		return err
	}
	lastEvent, err := lastEventBefore(r, c.Size)
	if err != nil {
		return err
	}
	proof, from := newProver(r), max(0, c.Size-checkedAtStart)
	if lastEvent.Position < from {
		if err := proof.add(lastEvent); err != nil {
			return err
		}
	}
	var read int64
	err = each(r, "", from, c.Size, func(e Entry) error {
		read++
		if e.Stream == record.EventStream && e.Position > lastEvent.Position { // It was cut from the chain.
			return ErrAltered
		}
		return proof.add(e)
	})
	if err != nil {
		return err
	}
	if from+read != c.Size {
		return ErrAltered
	}
	return proof.finish(c)
}

// lastEventBefore returns the entry of the chain's last event before a position, having checked it against its digest.
func lastEventBefore(r database.Reader, position int64) (Entry, error) {
	var digest string
	e, err := database.One(r, func(e *Entry) []any { return []any{&e.Position, &e.Stream, &e.Scope, &e.Body, &digest} },
		`SELECT entry.position, stream, entry.scope, body, digest FROM event JOIN entry ON entry.position = event.position
		WHERE event.position < $1 ORDER BY sequence DESC LIMIT 1`, position)
	if err != nil && !errors.Is(err, database.ErrNoRow) {
		return e, fmt.Errorf("read the last signed event: %w", err)
	}
	if canon.Sum([]byte(e.Body)) != digest {
		return e, ErrAltered
	}
	return e, nil
}

// Audit compares every entry, every call's arguments and the whole stored tree with the latest checkpoint.
func (n Checkpointer) Audit(r database.Reader) (record.Checkpoint, error) {
	c, err := n.anchored(r)
	if err != nil {
		return c, err
	}
	stored := &tree{r: r}
	compare := func(e Entry) error {
		leaf, _, err := stored.subtree(e.Position, e.Position+1)
		if err != nil {
			return err
		}
		if leaf != e.leaf() || e.Private != "" && !record.HoldsArguments(e.Body, e.Private) {
			return altered("entry %d of the log is not the one that was signed", e.Position)
		}
		return nil
	}
	if err := (Walk{Private: true, Entry: compare}).Over(r, c); err != nil {
		return c, err
	}
	return c, stored.checkTiles(c.Size)
}

// CheckChain recomputes the whole hash chain and returns its length. If the end was cut from both
// the chain and the log, only a checkpoint that was kept elsewhere can show it.
func CheckChain(r database.Reader) (int64, error) {
	type link struct{ body, digest string }
	var chain record.Chain
	add := func(l link) error {
		e := record.Event{Digest: l.digest}
		if err := json.Unmarshal([]byte(l.body), &e.Body); err != nil {
			return fmt.Errorf("event %d is unreadable: %w", chain.Length+1, err)
		}
		if canon.Sum([]byte(l.body)) != l.digest { // Decoding would pass over a member that somebody added.
			return fmt.Errorf("event %d does not match its digest", chain.Length+1)
		}
		return chain.Add(e)
	}
	err := database.Each(r, func(l *link) []any { return []any{&l.body, &l.digest} }, add,
		`SELECT coalesce(entry.body, ''), event.digest FROM event LEFT JOIN entry ON entry.position = event.position ORDER BY sequence`)
	if err != nil {
		return chain.Length, err
	}
	// This is one statement, so that a running server cannot add an entry between the counts.
	whole, err := database.Value[bool](r, `SELECT count(*) = coalesce(max(position) + 1, 0)
		AND count(*) FILTER (WHERE stream = $1) = (SELECT count(*) FROM event) FROM entry`, string(record.EventStream))
	if err != nil {
		return chain.Length, fmt.Errorf("count the log's entries: %w", err)
	}
	if !whole {
		return chain.Length, errors.New("the log has a gap, or an event that the chain lacks")
	}
	return chain.Length, nil
}
