package store_test

import (
	"testing"
	"time"

	"github.com/dungeonq/dungeonq/internal/store"
	"github.com/dungeonq/dungeonq/internal/testkit"
)

func TestTheWatchdogTimesStatementsAndNotIdleness(t *testing.T) {
	t.Parallel()
	const patience = time.Second
	db, err := store.Open(t.Context(), testkit.Postgres(t, "postgres", "fsync=off").URL("root"), store.Schema, time.Now)
	check(t, err)
	defer db.Close()
	db.SetPatience(patience)
	backend := func() (pid int) {
		check(t, db.Update(t.Context(), func(tx *store.Tx) (err error) {
			pid, err = store.Value[int](tx, `SELECT pg_backend_pid()`)
			return err
		}))
		return pid
	}

	first := backend()
	time.Sleep(patience * 3 / 2)
	if backend() != first {
		t.Error("the idle connection was dropped")
	}

	started := time.Now()
	err = db.Update(t.Context(), func(tx *store.Tx) error { tx.Exec(`SELECT pg_sleep(30)`); return nil })
	if err == nil || time.Since(started) > 15*time.Second {
		t.Errorf("a statement that got no answer ended after %s with %v", time.Since(started), err)
	}
}
