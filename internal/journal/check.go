package journal

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"

	"github.com/dungeonq/dungeonq/internal/canon"
	"github.com/dungeonq/dungeonq/internal/record"
	"github.com/dungeonq/dungeonq/internal/store"
)

const checkedEnd = 1024 // entries that a start-up check reads

// Check compares the end of the log and the last signed journal event with the
// latest checkpoint, in time that does not grow with the log. That event's
// digest covers every earlier one, so a chain that was rehashed fails here.
func (n Notary) Check(r store.Reader) error {
	c, err := n.anchored(r)
	if err != nil {
		return err
	}
	p, from := &prover{tree: tree{r: r}}, max(0, c.Size-checkedEnd)
	type link struct {
		Entry
		digest string
	}
	head, err := store.One(r, func(l *link) []any { return append(l.columns(), &l.digest) },
		`SELECT entry.position, stream, entry.scope, body, '', digest FROM event JOIN entry ON entry.position = event.position
		WHERE event.position < $1 ORDER BY sequence DESC LIMIT 1`, c.Size)
	if err = store.Or(err, nil); err != nil {
		return err
	}
	if c.Size > 0 && canon.Sum([]byte(head.Body)) != head.digest {
		return ErrAltered
	}
	if head.Position < from {
		err = p.add(head.Entry)
	}
	read := from
	if err := cmp.Or(err, walkPages(r, "", from, c.Size, false, func(e Entry) error {
		read++
		if e.Stream == Events && e.Position > head.Position {
			return ErrAltered
		}
		return p.add(e)
	})); err != nil || read != c.Size {
		return cmp.Or(err, error(ErrAltered))
	}
	return p.finish(c)
}

// Audit compares every entry, every call's arguments and the whole stored tree with the latest checkpoint.
func (n Notary) Audit(r store.Reader) (record.Checkpoint, error) {
	c, err := n.anchored(r)
	if err != nil {
		return c, err
	}
	stored := &tree{r: r}
	err = Walk{Private: true, Entry: func(e Entry) error {
		leaf, _, err := stored.subtree(e.Position, e.Position+1)
		if err == nil && (leaf != e.leaf() || e.Private != "" && !record.HoldsArguments(e.Body, e.Private)) {
			return ErrAltered.Saying("entry %d of the log is not the one that was signed%s", e.Position, remedy)
		}
		return err
	}}.Over(r, c)
	if err == nil {
		err = auditTiles(r, c.Size)
	}
	return c, err
}

// CheckChain recomputes the whole hash chain and returns its length. Only a
// witness can tell that the end was cut from both the chain and the log.
func CheckChain(r store.Reader) (int64, error) {
	type link struct{ body, digest string }
	var chain record.Chain
	err := store.Each(r, func(l *link) []any { return []any{&l.body, &l.digest} }, func(l link) error {
		e := record.Event{Digest: l.digest}
		if err := json.Unmarshal([]byte(l.body), &e.Body); err != nil {
			return fmt.Errorf("event %d is unreadable: %w", chain.Length+1, err)
		}
		if canon.Sum([]byte(l.body)) != l.digest { // decoding passes over an added member
			return fmt.Errorf("event %d does not match its digest", chain.Length+1)
		}
		return chain.Add(e)
	}, `SELECT coalesce(entry.body, ''), event.digest FROM event LEFT JOIN entry ON entry.position = event.position ORDER BY sequence`)
	if err != nil {
		return chain.Length, err
	}
	// One statement, so that a running server cannot come between the counts.
	whole, err := store.Value[bool](r, `SELECT count(*) = coalesce(max(position) + 1, 0)
		AND count(*) FILTER (WHERE stream = $1) = (SELECT count(*) FROM event) FROM entry`, string(Events))
	if err == nil && !whole {
		err = errors.New("the log has a gap, or an event that the chain lacks")
	}
	return chain.Length, err
}

// auditTiles checks that every tile above the leaves follows from those below it.
func auditTiles(r store.Reader, size int64) error {
	t := &tree{r: r}
	for level, full := 0, size>>tileHeight; full > 0; level, full = level+1, full>>tileHeight {
		for n := range full {
			below, errBelow := t.tile(tileKey{level, n})
			above, _, errAbove := t.subtree(n<<(tileHeight*(level+1)), (n+1)<<(tileHeight*(level+1)))
			if err := errors.Join(errBelow, errAbove); err != nil {
				return err
			}
			if len(below) != tileBytes || tileRoot(below) != above {
				return ErrAltered.Saying("the log's tree does not follow from its leaves%s", remedy)
			}
		}
	}
	return nil
}
