package database_test

import (
	"testing"
	"time"

	"github.com/dungeonq/dungeonq/internal/base/database"
	"github.com/dungeonq/dungeonq/internal/base/testkit"
)

func TestTheWatchdogTimesStatementsAndNotIdleness(t *testing.T) {
	t.Parallel()
	const statementTimeout = time.Second
	db, err := database.Open(t.Context(), testkit.Postgres(t, "postgres", "fsync=off").URL("root"), database.Schema, time.Now)
	check(t, err)
	defer db.Close()
	db.SetStatementTimeout(statementTimeout)
	backend := func() (pid int) {
		check(t, db.Update(t.Context(), func(tx *database.Tx) (err error) {
			pid, err = database.Value[int](tx, `SELECT pg_backend_pid()`)
			return err
		}))
		return pid
	}

	first := backend()
	time.Sleep(statementTimeout * 3 / 2)
	if backend() != first {
		t.Error("the idle connection was dropped")
	}

	started := time.Now()
	err = db.Update(t.Context(), func(tx *database.Tx) error { tx.Exec(`SELECT pg_sleep(30)`); return nil })
	if err == nil || time.Since(started) > 15*time.Second {
		t.Errorf("a statement that got no answer ended after %s with %v", time.Since(started), err)
	}
}
