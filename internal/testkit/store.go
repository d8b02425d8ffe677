package testkit

import (
	"cmp"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/dungeonq/dungeonq/internal/store"
)

// DB returns a new database with an installation's schema and no rows. It is closed when the test ends.
func DB(t testing.TB, now func() time.Time) *store.DB {
	t.Helper()
	db, err := store.Open(t.Context(), cmp.Or(SuiteDatabase(t), filepath.Join(t.TempDir(), "test.db")), store.Schema, now)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { db.Close() })
	return db
}

// Write commits what fn writes, or fails the test.
func Write(t testing.TB, db *store.DB, fn func(*store.Tx)) {
	t.Helper()
	if err := db.Update(t.Context(), func(tx *store.Tx) error { fn(tx); return nil }); err != nil {
		t.Fatal(err)
	}
}

// A Clock stands still until it is moved. The zero Clock is ready to use.
type Clock struct{ moved atomic.Int64 }

// Now reads the clock.
func (c *Clock) Now() time.Time { return time.Unix(1_800_000_000, c.moved.Load()) }

// Move puts the clock forward, or back.
func (c *Clock) Move(d time.Duration) { c.moved.Add(int64(d)) }
