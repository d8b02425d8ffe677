package journal

import (
	"fmt"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/dungeonq/dungeonq/internal/audit/record"
	"github.com/dungeonq/dungeonq/internal/base/database"
)

// A Walk goes through the log that a checkpoint signed, and proves what it reads.
type Walk struct {
	Scope   string // empty for every entry
	Private bool   // whether Entry is given calls' arguments
	Entry   func(Entry) error
	// Omitted may be nil. It is given the hash and the size of each subtree of entries that are outside the scope.
	Omitted func(hash tlog.Hash, n int64) error
}

// Over returns [ErrAltered] unless what it read is exactly what c signed. From a scope's first entry
// on it reads every entry, so that none can be hidden from the scope by being deleted or moved.
func (w Walk) Over(r database.Reader, c record.Checkpoint) error {
	state := &walker{Walk: w, proof: newProver(r), drops: record.Drops{}}
	if w.Scope != "" {
		first, err := database.Value[int64](r, `SELECT coalesce(min(position), 0) FROM entry WHERE scope = $1`, w.Scope)
		if err != nil {
			return fmt.Errorf("find the first entry of %s: %w", w.Scope, err)
		}
		if err := state.proof.skipTo(min(first, c.Size)); err != nil {
			return err
		}
	}
	if err := each(r, "", state.proof.Size, c.Size, state.visit); err != nil {
		return err
	}
	if !state.proof.Matches(c) {
		return ErrAltered
	}
	if !state.drops.Announced() {
		return explainUnsignedDrop(r, c)
	}
	return state.omitUpTo(c.Size)
}

// A walker is a [Walk] in progress.
type walker struct {
	Walk
	proof    *prover
	drops    record.Drops
	reported int64 // Every entry before this position has been given to Entry or to Omitted.
}

func (w *walker) visit(e Entry) error {
	if e.Position != w.proof.Size {
		return altered("entry %d of the log is missing", w.proof.Size)
	}
	leaf := e.leaf()
	w.proof.Add(leaf, 1)
	if w.Scope != "" && e.Scope != w.Scope {
		return nil
	}
	record.TrackDrops(w.drops, e.Stream, e.Scope, e.Body, leaf)
	if err := w.omitUpTo(e.Position); err != nil {
		return err
	}
	w.reported = e.Position + 1
	if !w.Private {
		e.Private = ""
	}
	return w.Entry(e)
}

func (w *walker) omitUpTo(position int64) error {
	for w.Omitted != nil && w.reported < position {
		hash, n, err := w.proof.tree.subtree(w.reported, position)
		if err != nil {
			return err
		}
		if err := w.Omitted(hash, n); err != nil {
			return err
		}
		w.reported += n
	}
	return nil
}

// A prover computes the log's root from some of its entries, and from the stored tree for the rest.
// If that root is the one that was signed, then so are those entries.
type prover struct {
	record.Fold
	tree tree
}

func newProver(r database.Reader) *prover { return &prover{tree: tree{r: r}} }

// skipTo takes the entries before a position from the stored tree.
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
	if err := p.skipTo(e.Position); err != nil {
		return err
	}
	p.Add(e.leaf(), 1)
	return nil
}

// finish returns [ErrAltered] unless the entries that were added are those that c signed.
func (p *prover) finish(c record.Checkpoint) error {
	if err := p.skipTo(c.Size); err != nil {
		return err
	}
	if !p.Matches(c) {
		return ErrAltered
	}
	return nil
}
