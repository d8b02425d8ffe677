package database_test

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/dungeonq/dungeonq/internal/base/database"
	"github.com/dungeonq/dungeonq/internal/base/testkit"
)

// hold keeps the writer busy until release is called.
func hold(t *testing.T, db *database.DB) (release func()) {
	entered, released := make(chan struct{}), make(chan struct{})
	go func() {
		_ = db.Update(t.Context(), func(*database.Tx) error { close(entered); <-released; return nil })
	}()
	<-entered
	release = sync.OnceFunc(func() { close(released) })
	t.Cleanup(release)
	return release
}

func queued(t *testing.T, db *database.DB, n int) {
	t.Helper()
	testkit.Eventually(t, "the queue to fill", func() bool { return db.Waiting() == n })
}

// together runs fns as one batch, in order.
func together(t *testing.T, db *database.DB, fns ...func(*database.Tx) error) []error {
	release, errs := hold(t, db), make([]error, len(fns))
	var callers sync.WaitGroup
	for i, fn := range fns {
		callers.Go(func() { errs[i] = db.Update(t.Context(), fn) })
		queued(t, db, i+1)
	}
	release()
	callers.Wait()
	return errs
}

func TestNeighboursShareACommitButNoFailure(t *testing.T) {
	db, refusal := testkit.DB(t, time.Now), errors.New("refused")
	var first, last *database.Tx
	var announced []string
	write := func(tx *database.Tx, name string) {
		put(tx, name)
		tx.AfterCommit(func() { announced = append(announced, name) })
	}
	errs := together(t, db,
		func(tx *database.Tx) error { first = tx; write(tx, "a"); return nil },
		func(tx *database.Tx) error { write(tx, "failed"); return refusal },
		func(tx *database.Tx) error { write(tx, "panicked"); panic("oops") },
		func(tx *database.Tx) error {
			write(tx, "repeated")
			put(tx, "a")
			return database.CommitAndReturn(refusal)
		},
		func(tx *database.Tx) error {
			write(tx, "stale")
			tx.ExecOne(`DELETE FROM channel WHERE name = 'none'`)
			return nil
		},
		func(*database.Tx) error { return refusal },
		func(tx *database.Tx) error { write(tx, "kept"); return database.CommitAndReturn(refusal) },
		func(tx *database.Tx) error { last = tx; write(tx, "z"); return nil },
	)
	for i, want := range []string{"<nil>", "refused", "oops", "constraint", "compare-and-swap", "refused", "refused", "<nil>"} {
		if !strings.Contains(fmt.Sprint(errs[i]), want) {
			t.Errorf("job %d: %v, want %s", i, errs[i], want)
		}
	}
	if !errors.Is(errs[6], refusal) || first != last || fmt.Sprint(announced) != "[a kept z]" {
		t.Errorf("kept %#v; one transaction: %v; announced %v", errs[6], first == last, announced)
	}
	wantRows(t, db.Read(t.Context()), "a", "kept", "z")
}

func TestAFailureJustBeforeTheCommitSpoilsNoNeighbour(t *testing.T) {
	db := testkit.DB(t, time.Now)
	errs := together(t, db,
		func(tx *database.Tx) error { put(tx, "a"); return nil },
		func(tx *database.Tx) error { put(tx, "repeated"); tx.BeforeCommit(func() { put(tx, "a") }); return nil },
		func(tx *database.Tx) error {
			put(tx, "panicked")
			tx.BeforeCommit(func() { panic("oops") })
			return nil
		},
		func(tx *database.Tx) error { put(tx, "z"); return nil },
	)
	if errs[0] != nil || errs[1] == nil || errs[2] == nil || errs[3] != nil {
		t.Errorf("%v", errs)
	}
	wantRows(t, db.Read(t.Context()), "a", "z")
}

func TestAFloodIsRefusedAndTrustedWorkGoesFirst(t *testing.T) {
	db := testkit.DB(t, time.Now)
	release := hold(t, db)
	var callers sync.WaitGroup
	offered, ahead, commits := 0, -1, map[*database.Tx]bool{}
	for range database.MaxWaiting {
		callers.Go(func() {
			if err := db.UpdateLowPriority(func(tx *database.Tx) error { offered++; commits[tx] = true; return nil }); err != nil {
				t.Error(err)
			}
		})
	}
	queued(t, db, database.MaxWaiting)
	if err := db.UpdateLowPriority(func(*database.Tx) error { return nil }); !errors.Is(err, database.ErrBusy) {
		t.Errorf("a full queue answered %v", err)
	}
	callers.Go(func() { _ = db.Update(t.Context(), func(*database.Tx) error { ahead = offered; return nil }) })
	queued(t, db, database.MaxWaiting+1)
	release()
	db.Close() // commits what is waiting
	callers.Wait()
	if ahead != 0 || offered != database.MaxWaiting || len(commits) != 8 {
		t.Errorf("%d of %d offers ran ahead of the update; %d commits", ahead, offered, len(commits))
	}
	if db.Update(t.Context(), func(*database.Tx) error { return nil }) == nil {
		t.Error("a closed database took a write")
	}
}
