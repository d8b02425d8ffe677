// Package journal is the append-only record. Its log holds journal events,
// world events and calls in commit order; the journal events also form a hash
// chain. Nothing here repairs what was written, and only [Drop] changes it.
package journal

import (
	"github.com/dungeonq/dungeonq/internal/store"
)

// A Stream is a kind of log entry.
type Stream string

// The streams.
const (
	Events Stream = "event"
	Worlds Stream = "world"
	Calls  Stream = "call"
	// Dropped is a call of which only the hash of its leaf is left, as the body.
	Dropped Stream = "dropped"
)

// An Entry is one record in the log.
type Entry struct {
	Position int64
	Stream   Stream
	Scope    string // an incident, a decoy outside any incident, or empty
	Body     string // canonical JSON
	Private  string // what may be withheld or dropped; the body holds its digest
}

func (e *Entry) columns() []any { return []any{&e.Position, &e.Stream, &e.Scope, &e.Body, &e.Private} }

const selectEntry = `SELECT position, stream, scope, body, private FROM entry `

type tailKey struct{}

// tail is the end of the log as one transaction sees it.
type tail struct {
	next    int64
	entries []Entry
}

// Log adds e to the log and returns its position. It is durable once tx
// commits, and cannot be read back before then.
func Log(tx *store.Tx, e Entry) int64 {
	t := store.Local(tx, tailKey{}, func(t *tail) {
		var err error
		t.next, err = Size(tx)
		tx.Fail(err)
	})
	if len(t.entries) == 0 { // also for an entry made by work that runs after the first flush
		tx.BeforeCommit(func() {
			values := make([]any, 0, 5*len(t.entries))
			for _, e := range t.entries {
				values = append(values, e.Position, string(e.Stream), e.Scope, e.Body, e.Private)
			}
			tx.Insert("entry", []string{"position", "stream", "scope", "body", "private"}, values)
			t.entries = nil
		})
	}
	e.Position = t.next
	t.next++
	t.entries = append(t.entries, e)
	return e.Position
}

// Size returns how many entries have been committed.
func Size(r store.Reader) (int64, error) {
	return store.Value[int64](r, `SELECT coalesce(max(position) + 1, 0) FROM entry`)
}

// Latest returns a page of one scope's entries in one stream, by position.
func Latest(r store.Reader, scope string, stream Stream, page store.Page) ([]Entry, error) {
	before, limit := page.Bounds()
	return store.All(r, (*Entry).columns,
		selectEntry+`WHERE scope = $1 AND stream = $2 AND position < $3 ORDER BY position DESC LIMIT $4`,
		scope, string(stream), before, limit)
}
