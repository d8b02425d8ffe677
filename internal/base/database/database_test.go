package database_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/dungeonq/dungeonq/internal/base/database"
	"github.com/dungeonq/dungeonq/internal/base/testkit"
)

// These tests are about the SQLite file itself.
func openFile(t *testing.T, path string) *database.DB {
	t.Helper()
	db, err := database.Open(t.Context(), path, database.Schema, time.Now)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { db.Close() })
	return db
}

func put(tx *database.Tx, name string) {
	tx.Exec(`INSERT INTO channel (name, kind) VALUES ($1, '')`, name)
}

func wantRows(t *testing.T, r database.Reader, want ...string) {
	t.Helper()
	got, err := database.All(r, database.Column[string], `SELECT name FROM channel ORDER BY name`)
	if err != nil || !slices.Equal(got, want) {
		t.Fatalf("rows %q, %v; want %q", got, err, want)
	}
}

func TestAnyPathOpensThatFilePrivately(t *testing.T) {
	for _, name := range []string{"with space", "what?mode=ro", "a#b", "100%25", "données"} {
		dir := t.TempDir()
		db := openFile(t, filepath.Join(dir, name))
		testkit.Write(t, db, func(tx *database.Tx) { put(tx, "kept") })
		files, _ := os.ReadDir(dir)
		for _, f := range files {
			if info, err := f.Info(); err != nil || !strings.HasPrefix(f.Name(), name) || info.Mode().Perm() != 0o600 {
				t.Errorf("%q made %v, %v", name, info, err)
			}
		}
		check(t, db.CopyTo(t.Context(), filepath.Join(dir, name+".copy")))
		db.Close()
		wantRows(t, openFile(t, filepath.Join(dir, name)).Read(t.Context()), "kept")
		wantRows(t, openFile(t, filepath.Join(dir, name+".copy")).Read(t.Context()), "kept")
	}
}

func TestEveryCommitIsSynced(t *testing.T) {
	testkit.Write(t, openFile(t, filepath.Join(t.TempDir(), "db")), func(tx *database.Tx) {
		mode, _ := database.Value[string](tx, `PRAGMA journal_mode`)
		if level, _ := database.Value[int](tx, `PRAGMA synchronous`); mode != "wal" || level != 2 {
			t.Errorf("journal_mode %q, synchronous %d", mode, level)
		}
		for _, pragma := range []string{"fullfsync", "checkpoint_fullfsync"} { // which only macOS acts on
			if on, err := database.Value[bool](tx, `PRAGMA `+pragma); !on {
				t.Errorf("%s is off: %v", pragma, err)
			}
		}
	})
}

func TestANewerDatabaseIsRefusedUntouched(t *testing.T) {
	path := filepath.Join(t.TempDir(), "db")
	db := openFile(t, path)
	testkit.Write(t, db, func(tx *database.Tx) {
		tx.Exec(`INSERT INTO goose_db_version (version_id, is_applied) VALUES (9999, true)`)
	})
	db.Close()
	before, _ := os.ReadFile(path)
	_, err := database.Open(t.Context(), path, database.Schema, time.Now)
	if after, _ := os.ReadFile(path); !errors.Is(err, database.ErrNewer) || !slices.Equal(before, after) {
		t.Fatalf("%v; unchanged: %v", err, slices.Equal(before, after))
	}
}

func TestFiftyWritersOnTwoHandlesLoseNothing(t *testing.T) {
	path := filepath.Join(t.TempDir(), "db")
	handles := []*database.DB{openFile(t, path), openFile(t, path)}
	var writers sync.WaitGroup
	for i := range 50 {
		writers.Go(func() {
			for range 10 {
				// The key repeats unless what was read stays true until the commit.
				if err := handles[i%2].Update(t.Context(), func(tx *database.Tx) error {
					n, err := database.Value[int](tx, `SELECT count(*) FROM channel`)
					put(tx, fmt.Sprint(n))
					return err
				}); err != nil {
					t.Error(err)
				}
			}
		})
	}
	writers.Wait()
	if n, err := database.Value[int](handles[0].Read(t.Context()), `SELECT count(*) FROM channel`); n != 500 {
		t.Fatalf("%d rows, %v", n, err)
	}
}

func TestAViewSeesOneMoment(t *testing.T) {
	db := testkit.DB(t, time.Now)
	if err := db.View(t.Context(), func(r database.Reader) error {
		wantRows(t, r)
		testkit.Write(t, db, func(tx *database.Tx) { put(tx, "later") })
		wantRows(t, r)
		return nil
	}); err != nil {
		t.Fatal(err)
	}
	wantRows(t, db.Read(t.Context()), "later")
}
