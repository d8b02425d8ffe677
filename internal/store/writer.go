package store

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"runtime/debug"
	"slices"

	"github.com/dungeonq/dungeonq/internal/record"
)

const (
	maxBatch   = 256  // functions in one commit: the longest that the Owner waits behind a flood
	maxWaiting = 2048 // untrusted functions queued before more are refused
)

// ErrBusy refuses untrusted work while too much of it is waiting.
var ErrBusy = record.Refuse(record.Busy, "RATE_LIMITED", "Too many requests are waiting. Try again in a second.")

var errClosed = errors.New("the database is closed")

type job struct {
	fn   func(*Tx) error
	err  error
	done chan struct{}
}

// Update runs fn in a transaction and returns once that is committed and
// synced. If fn fails, none of its writes are kept, unless it says [Keep].
//
// Whatever is waiting shares one commit, and fn runs again if a neighbour's
// failure undoes it. So fn must be quick, do no outside I/O, and only assign
// to the variables that it captures.
func (db *DB) Update(ctx context.Context, fn func(*Tx) error) error {
	return db.submit(fn, func(j *job) error {
		select {
		case db.trusted <- j:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	})
}

// Offer is [DB.Update] for work that a stranger can cause. It waits behind
// trusted work, never shares its transaction, and is refused with [ErrBusy]
// rather than piling up.
func (db *DB) Offer(fn func(*Tx) error) error {
	return db.submit(fn, func(j *job) error {
		select {
		case db.untrusted <- j:
			return nil
		default:
			return ErrBusy
		}
	})
}

// Keep returns err to the caller of [DB.Update] after committing what the
// function wrote, so that a refusal can be on the record.
func Keep(err error) error {
	if err == nil {
		return nil
	}
	return kept{err}
}

type kept struct{ error }

func (db *DB) submit(fn func(*Tx) error, queue func(*job) error) error {
	j := &job{fn: fn, done: make(chan struct{})}
	db.closing.RLock()
	err := errClosed
	if !db.closed {
		err = queue(j)
	}
	db.closing.RUnlock()
	if err != nil {
		return err
	}
	<-j.done
	return j.err
}

// write is the writer's goroutine.
func (db *DB) write() {
	defer close(db.stopped)
	w := writer{db: db}
	defer w.disconnect()
	batch := make([]*job, 0, maxBatch)
	for {
		queue := db.trusted
		var first *job
		if len(queue) > 0 {
			first = <-queue
		} else {
			select {
			case first = <-db.trusted:
			case first = <-db.untrusted:
				queue = db.untrusted
			case <-db.stop:
				if len(db.trusted)+len(db.untrusted) == 0 {
					return
				}
				continue
			}
		}
		runtime.Gosched() // on one core, callers would otherwise arrive one to a commit
		batch = append(batch[:0], first)
		for len(batch) < maxBatch && len(queue) > 0 {
			batch = append(batch, <-queue)
		}
		w.commit(batch)
		if w.conn != nil {
			w.conn.stopWatching()
		}
	}
}

type writer struct {
	db   *DB
	conn *connection
}

// commit answers every job. One that fails after writing is taken out and the
// rest run again, which costs the common case nothing, unlike savepoints.
func (w *writer) commit(batch []*job) {
	for len(batch) > 0 {
		culprit, err := w.attempt(batch)
		if culprit >= 0 {
			close(batch[culprit].done)
			batch = slices.Delete(batch, culprit, culprit+1)
			continue
		}
		if _, late := errors.AsType[lateFailure](err); late && len(batch) > 1 {
			w.commit(batch[:len(batch)/2])
			w.commit(batch[len(batch)/2:])
			return
		}
		for _, j := range batch {
			if err != nil {
				j.err = fmt.Errorf("commit: %w", err)
			}
			close(j.done)
		}
		return
	}
}

// A lateFailure is one in [Tx.BeforeCommit]. Jobs share that work, so only halving the batch finds whose it is.
type lateFailure struct{ error }

func (f lateFailure) Unwrap() error { return f.error }

// attempt returns the job that spoiled the transaction, or -1 and the outcome of the commit.
func (w *writer) attempt(batch []*job) (culprit int, err error) {
	if err := w.begin(); err != nil {
		w.disconnect()
		return -1, err
	}
	tx := &Tx{Now: w.db.Now(), conn: w.conn, locals: map[any]any{}}
	for i, j := range batch {
		if !run(tx, j) {
			w.rollback()
			return i, nil
		}
	}
	if last := (&job{fn: finish}); !run(tx, last) {
		w.rollback()
		return -1, lateFailure{last.err}
	}
	if err := w.conn.control(w.db.commit); err != nil {
		w.rollback()
		return -1, err
	}
	for _, fn := range tx.after {
		fn()
	}
	return -1, nil
}

func finish(tx *Tx) error {
	for i := 0; i < len(tx.before); i++ { // one may add another
		tx.before[i]()
	}
	return nil
}

// run reports whether the transaction is still fit to commit.
func run(tx *Tx, j *job) (fit bool) {
	defer func() {
		if p := recover(); p != nil {
			j.err, fit = fmt.Errorf("panic in a transaction: %v\n%s", p, debug.Stack()), false
		}
	}()
	tx.dirty = false
	j.err = j.fn(tx)
	if tx.err != nil {
		j.err = tx.err
		return false
	}
	if k, ok := errors.AsType[kept](j.err); ok {
		j.err = k.error
		return true
	}
	return j.err == nil || !tx.dirty
}

// begin replaces a connection that has died since the last commit.
func (w *writer) begin() (err error) {
	if w.conn != nil && w.conn.control(w.db.begin) == nil {
		return nil
	}
	w.disconnect()
	if w.conn, err = w.db.connect(context.Background(), w.db.patience); err != nil {
		return err
	}
	return w.conn.control(w.db.begin)
}

func (w *writer) rollback() {
	if w.conn.control("ROLLBACK") != nil {
		w.disconnect()
	}
}

func (w *writer) disconnect() {
	if w.conn != nil {
		w.conn.discard()
		w.conn = nil
	}
}
