package store

import (
	"database/sql"
	"fmt"
	"time"
)

// A Tx is the one open write transaction. Writers in every process take turns,
// so what a function reads through it stays true until the commit.
//
// Writes return no error. The first failure makes every later statement do
// nothing, and is what [DB.Update] returns.
type Tx struct {
	// Now is the transaction's one reading of the clock.
	Now time.Time

	conn   *connection
	err    error
	dirty  bool // the running function has changed something
	locals map[any]any
	before []func()
	after  []func()
}

// Millis is Now as it is stored.
func (tx *Tx) Millis() int64 { return tx.Now.UnixMilli() }

// Flag is a boolean as it is stored, the same in both databases.
func Flag(on bool) int {
	if on {
		return 1
	}
	return 0
}

// Fail makes the running function fail with err, unless it is nil.
func (tx *Tx) Fail(err error) {
	if tx.err == nil {
		tx.err = err
	}
}

// Exec runs a statement and returns how many rows it changed.
func (tx *Tx) Exec(query string, args ...any) int64 {
	tx.dirty = true
	if tx.err != nil {
		return 0
	}
	n, err := tx.conn.exec(query, args...)
	tx.Fail(err)
	return n
}

// Swap runs a compare-and-swap, which must change exactly one row.
func (tx *Tx) Swap(query string, args ...any) {
	if n := tx.Exec(query, args...); n != 1 {
		tx.Fail(fmt.Errorf("a compare-and-swap changed %d rows: %s", n, query))
	}
}

func (tx *Tx) rows(query string, args []any) (*sql.Rows, error) {
	if tx.err != nil {
		return nil, tx.err
	}
	stmt, err := tx.conn.prepare(query) //nolint:sqlclosecheck // closed with the connection
	if err != nil {
		tx.Fail(err)
		return nil, err
	}
	rows, err := stmt.QueryContext(tx.conn.ctx, args...)
	tx.Fail(err)
	return rows, err
}

// Local returns the value that the functions of this transaction share under
// key, made by load on first use. It lets a batch read a row once and write a
// total once, and dies with the transaction, so it is never stale.
func Local[T any](tx *Tx, key any, load func(*T)) *T {
	tx.dirty = true
	if v, ok := tx.locals[key]; ok {
		return v.(*T)
	}
	v := new(T)
	tx.locals[key] = v
	load(v)
	return v
}

// BeforeCommit runs fn as the transaction's last work, after every function in it.
func (tx *Tx) BeforeCommit(fn func()) { tx.dirty, tx.before = true, append(tx.before, fn) }

// AfterCommit runs fn once the transaction is durable. It must not block.
func (tx *Tx) AfterCommit(fn func()) { tx.dirty, tx.after = true, append(tx.after, fn) }
