package journal

import (
	"cmp"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/dungeonq/dungeonq/internal/record"
	"github.com/dungeonq/dungeonq/internal/store"
)

const pageSize = 2000

func (e Entry) leaf() tlog.Hash { return Leaf(e.Stream, e.Scope, e.Body) }

// Leaf is the hash that an entry has in the log's tree.
func Leaf[T ~string | ~[]byte](stream Stream, scope string, body T) (hash tlog.Hash) {
	if stream != Dropped {
		return record.Leaf(string(stream), scope, body)
	}
	_ = hash.UnmarshalJSON([]byte(body)) // a bad one matches no tree
	return hash
}

// walkPages reads entries in order: one scope's, or all. Entries never change,
// so it needs no snapshot, and holds no connection while fn runs.
func walkPages(r store.Reader, scope string, from, to int64, private bool, fn func(Entry) error) error {
	query := `SELECT position, stream, scope, body, '' FROM entry `
	args := []any{from, to, pageSize}
	if private {
		query = selectEntry
	}
	query += `WHERE position >= $1 AND position < $2 `
	if scope != "" {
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

// Over returns [ErrAltered] unless what it read is exactly what c signed. From a
// scope's first entry on it reads every entry, so that none can be hidden from
// the scope by being deleted or moved.
func (w Walk) Over(r store.Reader, c record.Checkpoint) error {
	all, drops := &prover{tree: tree{r: r}}, Drops{}
	var told int64
	omitUpTo := func(position int64) error {
		for told < position && w.Omitted != nil {
			hash, n, err := all.tree.subtree(told, position)
			if err != nil {
				return err
			}
			if err := w.Omitted(hash, n); err != nil {
				return err
			}
			told += n
		}
		told = position + 1
		return nil
	}
	if w.Scope != "" {
		first, err := store.Value[int64](r, `SELECT coalesce(min(position), 0) FROM entry WHERE scope = $1`, w.Scope)
		if err := cmp.Or(err, all.skipTo(min(first, c.Size))); err != nil {
			return err
		}
	}
	if err := walkPages(r, "", all.Size, c.Size, w.Private, func(e Entry) error {
		if e.Position != all.Size {
			return ErrAltered.Saying("entry %d of the log is missing%s", all.Size, remedy)
		}
		leaf := e.leaf()
		all.Add(leaf, 1)
		if w.Scope != "" && e.Scope != w.Scope {
			return nil
		}
		Account(drops, e.Stream, e.Scope, e.Body, leaf)
		if err := omitUpTo(e.Position); err != nil {
			return err
		}
		return w.Entry(e)
	}); err != nil || !all.Matches(c) {
		return cmp.Or(err, error(ErrAltered))
	}
	if !drops.Signed() {
		return unsignedDrop(r, c)
	}
	return omitUpTo(c.Size)
}

// A prover folds some entries, with the stored tree for the rest, into a root.
type prover struct {
	record.Fold
	tree tree
}

func (p *prover) skipTo(position int64) error {
	for p.Size < position {
		hash, n, err := p.tree.subtree(p.Size, position)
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
