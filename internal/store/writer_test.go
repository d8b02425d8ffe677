package store_test

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/dungeonq/dungeonq/internal/store"
	"github.com/dungeonq/dungeonq/internal/testkit"
)

// hold keeps the writer busy until release is called.
func hold(t *testing.T, db *store.DB) (release func()) {
	entered, released := make(chan struct{}), make(chan struct{})
	go func() { _ = db.Update(t.Context(), func(*store.Tx) error { close(entered); <-released; return nil }) }()
	<-entered
	release = sync.OnceFunc(func() { close(released) })
	t.Cleanup(release)
	return release
}

func queued(t *testing.T, db *store.DB, n int) {
	t.Helper()
	testkit.Eventually(t, "the queue to fill", func() bool { return db.Waiting() == n })
}

// together runs fns as one batch, in order.
func together(t *testing.T, db *store.DB, fns ...func(*store.Tx) error) []error {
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
	var first, last *store.Tx
	var announced []string
	write := func(tx *store.Tx, name string) {
		put(tx, name)
		tx.AfterCommit(func() { announced = append(announced, name) })
	}
	errs := together(t, db,
		func(tx *store.Tx) error { first = tx; write(tx, "a"); return nil },
		func(tx *store.Tx) error { write(tx, "failed"); return refusal },
		func(tx *store.Tx) error { write(tx, "panicked"); panic("oops") },
		func(tx *store.Tx) error { write(tx, "repeated"); put(tx, "a"); return store.Keep(refusal) },
		func(tx *store.Tx) error {
			write(tx, "stale")
			tx.Swap(`DELETE FROM channel WHERE name = 'none'`)
			return nil
		},
		func(*store.Tx) error { return refusal },
		func(tx *store.Tx) error { write(tx, "kept"); return store.Keep(refusal) },
		func(tx *store.Tx) error { last = tx; write(tx, "z"); return nil },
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
		func(tx *store.Tx) error { put(tx, "a"); return nil },
		func(tx *store.Tx) error { put(tx, "repeated"); tx.BeforeCommit(func() { put(tx, "a") }); return nil },
		func(tx *store.Tx) error { put(tx, "panicked"); tx.BeforeCommit(func() { panic("oops") }); return nil },
		func(tx *store.Tx) error { put(tx, "z"); return nil },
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
	offered, ahead, commits := 0, -1, map[*store.Tx]bool{}
	for range store.MaxWaiting {
		callers.Go(func() {
			if err := db.Offer(func(tx *store.Tx) error { offered++; commits[tx] = true; return nil }); err != nil {
				t.Error(err)
			}
		})
	}
	queued(t, db, store.MaxWaiting)
	if err := db.Offer(func(*store.Tx) error { return nil }); !errors.Is(err, store.ErrBusy) {
		t.Errorf("a full queue answered %v", err)
	}
	callers.Go(func() { _ = db.Update(t.Context(), func(*store.Tx) error { ahead = offered; return nil }) })
	queued(t, db, store.MaxWaiting+1)
	release()
	db.Close() // commits what is waiting
	callers.Wait()
	if ahead != 0 || offered != store.MaxWaiting || len(commits) != 8 {
		t.Errorf("%d of %d offers ran ahead of the update; %d commits", ahead, offered, len(commits))
	}
	if db.Update(t.Context(), func(*store.Tx) error { return nil }) == nil {
		t.Error("a closed database took a write")
	}
}
