package journal

import (
	"cmp"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/dungeonq/dungeonq/internal/canon"
	"github.com/dungeonq/dungeonq/internal/record"
	"github.com/dungeonq/dungeonq/internal/store"
)

const (
	pageSize   = 2000
	checkedEnd = 1024 // entries that a start-up check reads
)

func (e Entry) leaf() tlog.Hash { return record.Leaf(string(e.Stream), e.Scope, e.Body) }

// walkPages reads entries in order: one scope's, or all. Entries never change,
// so it needs no snapshot, and holds no connection while fn runs.
func walkPages(r store.Reader, scope string, from, to int64, private bool, fn func(Entry) error) error {
	query, args := `SELECT position, stream, scope, body, '' FROM entry `, []any{from, to, pageSize}
	if private {
		query = selectEntry
	}
	if query += `WHERE position >= $1 AND position < $2 `; scope != "" {
		query, args = query+`AND scope = $4 `, append(args, scope)
	}
	for {
		page, err := store.All(r, (*Entry).columns, query+`ORDER BY position LIMIT $3`, args...)
		for i := 0; i < len(page) && err == nil; i++ {
			err = fn(page[i])
		}
		if err != nil || len(page) < pageSize {
			return err
		}
		args[0] = page[len(page)-1].Position + 1
	}
}

// A Walk goes through the log that a checkpoint signed, and proves what it reads.
type Walk struct {
	Scope   string // empty for every entry
	Private bool   // whether to read calls' arguments
	Entry   func(Entry) error
	// Omitted is given each subtree of entries that are passed over.
	Omitted func(hash tlog.Hash, n int64) error
}

// Over returns [ErrAltered] unless the entries and subtrees make up exactly c.
func (w Walk) Over(r store.Reader, c record.Checkpoint) error {
	p := &prover{tree: tree{r: r}, omitted: w.Omitted}
	if err := walkPages(r, w.Scope, 0, c.Size, w.Private, func(e Entry) error {
		if w.Scope == "" && e.Position != p.Size {
			return ErrAltered.Saying("entry %d of the log is missing%s", p.Size, remedy)
		}
		if err := p.add(e); err != nil {
			return err
		}
		return w.Entry(e)
	}); err != nil {
		return err
	}
	if w.Scope == "" && p.Size != c.Size {
		return ErrAltered.Saying("the log ends at %d of its %d signed entries%s", p.Size, c.Size, remedy)
	}
	return p.finish(c)
}

// A prover folds some entries, with the stored tree for the rest, into a root.
type prover struct {
	record.Fold
	tree    tree
	omitted func(tlog.Hash, int64) error
}

func (p *prover) skipTo(position int64) error {
	for p.Size < position {
		hash, n, err := p.tree.subtree(p.Size, position)
		if err == nil && p.omitted != nil {
			err = p.omitted(hash, n)
		}
		if err != nil {
			return err
		}
		p.Add(hash, n)
	}
	return nil
}

func (p *prover) add(e Entry) error {
	err := p.skipTo(e.Position)
	p.Add(e.leaf(), 1)
	return err
}

func (p *prover) finish(c record.Checkpoint) error {
	if err := p.skipTo(c.Size); err != nil || !p.Matches(c) {
		return cmp.Or(err, error(ErrAltered))
	}
	return nil
}

// Check compares the end of the log and the last signed journal event with the
// latest checkpoint, in time that does not grow with the log. That event's
// digest covers every earlier one, so a chain that was rehashed fails here.
func (n Notary) Check(r store.Reader) error {
	c, err := n.Latest(r)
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
		if read++; e.Stream == Events && e.Position > head.Position {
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
	c, err := n.Latest(r)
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

// EachCall reads a scope's calls in order, as far as the log goes now.
func EachCall(r store.Reader, scope string, fn func(Entry) error) error {
	size, err := Size(r)
	return cmp.Or(err, walkPages(r, scope, 0, size, true, func(e Entry) error {
		if e.Stream != Calls {
			return nil
		}
		return fn(e)
	}))
}
