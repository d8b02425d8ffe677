package database

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"runtime/debug"
	"slices"
)

// A writer is the goroutine that makes all of one process's changes to the database.
//
// Syncing a commit to disk takes far longer than running its statements. So the
// writer takes every job that is waiting, runs them one after another in a single
// transaction, and syncs once. This is known as group commit. Nothing waits for
// a batch to fill: a lone job is committed at once, and batches form by
// themselves from the jobs that arrive during the previous sync. No caller hears
// of success before the commit is durable.
//
// The jobs of a batch must not suffer for each other's failures. A job that fails
// without having written anything is simply given its error. If it had written,
// the writer rolls the transaction back, answers that job, and runs the others
// again without it. A savepoint around each job would avoid the repetition, but
// every job would pay for it, and such failures are rare.
//
// There are two queues. The writer turns to the low-priority one only when the
// normal one is empty, and never mixes the two in a batch. A flood of requests
// from strangers can therefore delay a sign-in or a rotation by one batch at most.
//
// Each process has its own writer. The database's write lock makes them take
// turns, so every transaction sees all that was committed before it.
type writer struct {
	db   *DB
	conn *connection // nil before the first batch, and after the connection has failed
}

// A job is one call of [DB.Update] or [DB.UpdateLowPriority].
type job struct {
	fn   func(*Tx) error
	err  error // the outcome, which the caller reads once done is closed
	done chan struct{}
}

// run commits batches until the database is closed and both queues are empty.
func (w *writer) run() {
	defer w.disconnect()
	for {
		first, queue := w.waitForJob()
		if first == nil {
			return
		}
		// On a single core, callers that are about to queue a job need a turn to do so. Otherwise every batch would hold one job.
		runtime.Gosched()
		batch := []*job{first}
		for len(batch) < maxBatch && len(queue) > 0 {
			batch = append(batch, <-queue)
		}
		w.commit(batch)
		if w.conn != nil {
			w.conn.stopWatchdog()
		}
	}
}

// waitForJob returns the next job and the queue that it came from, or nil when the writer should stop.
func (w *writer) waitForJob() (*job, chan *job) {
	normal, lowPriority := w.db.normalQueue, w.db.lowPriorityQueue
	for {
		if len(normal) > 0 {
			return <-normal, normal
		}
		select {
		case j := <-normal:
			return j, normal
		case j := <-lowPriority:
			return j, lowPriority
		case <-w.db.stop:
			if len(normal) == 0 && len(lowPriority) == 0 {
				return nil, nil
			}
		}
	}
}

// commit runs a batch until every job in it has been answered.
func (w *writer) commit(batch []*job) {
	for len(batch) > 0 {
		failed, err := w.attempt(batch)
		if failed != nil {
			close(failed.done)
			batch = slices.DeleteFunc(batch, func(j *job) bool { return j == failed })
			continue
		}
		if _, ok := errors.AsType[beforeCommitError](err); ok && len(batch) > 1 {
			half := len(batch) / 2
			w.commit(batch[:half])
			w.commit(batch[half:])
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

// A beforeCommitError is a failure in a function given to [Tx.BeforeCommit]. Such a
// function may be writing for many jobs at once, so the writer cannot tell which
// job is at fault. It finds out by committing each half of the batch separately.
type beforeCommitError struct{ error }

func (e beforeCommitError) Unwrap() error { return e.error }

// attempt runs a batch in one transaction. If a job's failure forces a rollback,
// attempt returns that job. Otherwise it returns the outcome of the transaction as a whole.
func (w *writer) attempt(batch []*job) (*job, error) {
	if err := w.begin(); err != nil {
		w.disconnect()
		return nil, err
	}
	tx := &Tx{Now: w.db.Now(), conn: w.conn, locals: map[any]any{}}
	for _, j := range batch {
		if !j.run(tx) {
			w.rollback()
			return j, nil
		}
	}
	last := &job{fn: (*Tx).runBeforeCommit}
	if !last.run(tx) {
		w.rollback()
		return nil, beforeCommitError{last.err}
	}
	if err := w.conn.execUnprepared(w.db.commit); err != nil {
		w.rollback()
		return nil, err
	}
	for _, fn := range tx.afterCommit {
		fn()
	}
	return nil, nil
}

// run calls the job's function, sets its outcome, and reports whether the transaction can still be committed.
func (j *job) run(tx *Tx) (canCommit bool) {
	defer func() {
		if p := recover(); p != nil {
			j.err = fmt.Errorf("panic in a transaction: %v\n%s", p, debug.Stack())
			canCommit = false
		}
	}()
	tx.dirty = false
	j.err = j.fn(tx)
	if tx.err != nil {
		j.err = tx.err
		return false
	}
	if committed, ok := errors.AsType[committedError](j.err); ok {
		j.err = committed.error
		return true
	}
	return j.err == nil || !tx.dirty
}

// begin starts a transaction. It first replaces the connection if that has died since the last commit.
func (w *writer) begin() error {
	if w.conn != nil && w.conn.execUnprepared(w.db.begin) == nil {
		return nil
	}
	w.disconnect()
	conn, err := w.db.connect(context.Background(), w.db.statementTimeout)
	if err != nil {
		return err
	}
	w.conn = conn
	return conn.execUnprepared(w.db.begin)
}

// rollback undoes the transaction. If the statement fails, closing the connection has the same effect.
func (w *writer) rollback() {
	if err := w.conn.execUnprepared("ROLLBACK"); err != nil {
		w.disconnect()
	}
}

func (w *writer) disconnect() {
	if w.conn != nil {
		w.conn.discard()
		w.conn = nil
	}
}
