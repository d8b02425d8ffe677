package database

import (
	"database/sql"
	"fmt"
	"time"
)

// A Tx is the open write transaction. Writers in every process take turns, so whatever
// a function reads through it stays true until the commit.
//
// Its writes return no error. After the first failure every later statement does
// nothing, and [DB.Update] returns that failure whatever the function itself returns.
type Tx struct {
	// Now is the transaction's one reading of the clock.
	Now time.Time

	conn         *connection
	err          error // the first failure
	dirty        bool  // the running function has changed something, so its failure would need a rollback
	locals       map[any]any
	beforeCommit []func()
	afterCommit  []func()
}

// Millis returns Now in Unix milliseconds, which is how times are stored.
func (tx *Tx) Millis() int64 { return tx.Now.UnixMilli() }

// Flag returns 1 or 0, which is how booleans are stored in both databases.
func Flag(on bool) int {
	if on {
		return 1
	}
	return 0
}

// Fail makes the running function fail with err, unless err is nil or the function has already failed.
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

// ExecOne runs a compare-and-swap, and fails the transaction unless exactly one row changed.
func (tx *Tx) ExecOne(query string, args ...any) {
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

// Local returns the value stored under key for the life of this transaction. On first use
// it makes the value and calls load to fill it in.
//
// All the functions in a batch share these values, so a hundred of them can read a
// row once, and write a total once with [Tx.BeforeCommit]. Unlike a cache, a local
// value cannot go stale: no other process can write while it exists.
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

// BeforeCommit runs fn just before the commit, after every function in the batch.
func (tx *Tx) BeforeCommit(fn func()) {
	tx.dirty = true
	tx.beforeCommit = append(tx.beforeCommit, fn)
}

// AfterCommit runs fn once the transaction is durable. fn runs on the writer's goroutine, so it must not block.
func (tx *Tx) AfterCommit(fn func()) {
	tx.dirty = true
	tx.afterCommit = append(tx.afterCommit, fn)
}

// runBeforeCommit has the form of a job's function. Like any write, those that it runs report failure through tx.
func (tx *Tx) runBeforeCommit() error {
	for i := 0; i < len(tx.beforeCommit); i++ { // not a range loop, since one function may add another
		tx.beforeCommit[i]()
	}
	return nil
}
