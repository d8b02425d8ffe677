// Package journal keeps the log: an append-only record of journal events, changes to decoys' states,
// and calls, in the order in which they were committed.
//
// Every entry is a leaf of one Merkle tree (RFC 6962), whose root a [Checkpointer] signs. The journal
// events, which say what people and the server did, also form a hash chain. Nothing here repairs
// what was written, and only [Checkpointer.Drop] changes it.
//
// The package owns the tables entry, event, tile, checkpoint and installation.
package journal

import (
	"fmt"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/dungeonq/dungeonq/internal/audit/record"
	"github.com/dungeonq/dungeonq/internal/base/database"
)

// An Entry is one record in the log.
type Entry struct {
	Position int64
	Stream   record.Stream
	Scope    string // an incident, a decoy outside any incident, or empty
	Body     string // canonical JSON
	Private  string // a call's salt and arguments, of which the body holds a digest

	// A call is stored in these two instead of Body and Private, which are worked out when it is read.
	callID, packed []byte
}

func (e Entry) leaf() tlog.Hash { return record.EntryLeaf(e.Stream, e.Scope, e.Body) }

var entryColumns = []string{"position", "stream", "scope", "body", "private", "call_id", "packed"}

// readEntries returns the entries that a WHERE clause selects.
func readEntries(r database.Reader, where string, args ...any) ([]Entry, error) {
	entries, err := database.All(r, func(e *Entry) []any {
		return []any{&e.Position, &e.Stream, &e.Scope, &e.Body, &e.Private, &e.callID, &e.packed}
	}, `SELECT position, stream, scope, body, private, call_id, packed FROM entry `+where, args...)
	if err != nil {
		return nil, fmt.Errorf("read the log: %w", err)
	}
	for i := range entries {
		entries[i].unpack()
	}
	return entries, nil
}

// A tail is the end of the log as one transaction sees it.
type tail struct {
	next    int64
	waiting []Entry // to be inserted together, just before the commit
}

type tailKey struct{}

func tailOf(tx *database.Tx) *tail {
	return database.Local(tx, tailKey{}, func(t *tail) {
		var err error
		t.next, err = Size(tx)
		tx.Fail(err)
	})
}

// Log adds e to the log and returns its position. It is durable once tx commits, and cannot be read back before then.
func Log(tx *database.Tx, e Entry) int64 {
	t := tailOf(tx)
	if len(t.waiting) == 0 { // This holds again if other work that runs before the commit adds an entry.
		tx.BeforeCommit(func() { t.insert(tx) })
	}
	e.Position = t.next
	t.next++
	t.waiting = append(t.waiting, e)
	return e.Position
}

func (t *tail) insert(tx *database.Tx) {
	values := make([]any, 0, len(entryColumns)*len(t.waiting))
	for _, e := range t.waiting {
		var callID, packed any // NULL, except for a call
		if e.packed != nil {
			callID, packed = e.callID, e.packed
		}
		values = append(values, e.Position, string(e.Stream), e.Scope, e.Body, e.Private, callID, packed)
	}
	tx.Insert("entry", entryColumns, values)
	t.waiting = nil
}

// Size returns how many entries have been committed.
func Size(r database.Reader) (int64, error) {
	size, err := database.Value[int64](r, `SELECT coalesce(max(position) + 1, 0) FROM entry`)
	if err != nil {
		return 0, fmt.Errorf("read the log's size: %w", err)
	}
	return size, nil
}

// Latest returns a page of one scope's entries in one stream, newest first.
func Latest(r database.Reader, scope string, stream record.Stream, page database.Page) ([]Entry, error) {
	before, limit := page.Bounds()
	return readEntries(r, `WHERE scope = $1 AND stream = $2 AND position < $3 ORDER BY position DESC LIMIT $4`,
		scope, string(stream), before, limit)
}

// BodyAt returns the body of the event or change at a position.
func BodyAt(r database.Reader, position int64) ([]byte, error) {
	body, err := database.Value[[]byte](r, `SELECT body FROM entry WHERE position = $1`, position)
	if err != nil {
		return nil, fmt.Errorf("read entry %d of the log: %w", position, err)
	}
	return body, nil
}

// pageSize is how many entries [each] reads at a time.
const pageSize = 2000

// each calls fn with the entries from one position up to another, in order: those of one scope, or all.
// Entries never change, so it needs no snapshot, and it holds no connection while fn runs.
func each(r database.Reader, scope string, from, to int64, fn func(Entry) error) error {
	where, args := `WHERE position >= $1 AND position < $2 `, []any{from, to, pageSize}
	if scope != "" {
		where += `AND scope = $4 `
		args = append(args, scope)
	}
	for {
		page, err := readEntries(r, where+`ORDER BY position LIMIT $3`, args...)
		if err != nil {
			return err
		}
		for _, e := range page {
			if err := fn(e); err != nil {
				return err
			}
		}
		if len(page) < pageSize {
			return nil
		}
		args[0] = page[len(page)-1].Position + 1
	}
}
