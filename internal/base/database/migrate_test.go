package database_test

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"testing"
	"testing/fstest"
	"time"

	"github.com/dungeonq/dungeonq/internal/base/database"
	"github.com/dungeonq/dungeonq/internal/base/testkit"
)

// reshaping is a history of migrations that rebuild, rename and drop tables, and add columns and rows.
var reshaping = []string{
	`CREATE TABLE person (name TEXT PRIMARY KEY, age INTEGER NOT NULL) STRICT;
	CREATE TABLE note (body TEXT NOT NULL) STRICT;
	CREATE TABLE obsolete (body TEXT NOT NULL) STRICT;`,

	`CREATE TABLE person_new (years INTEGER NOT NULL CHECK (years >= 0), name TEXT PRIMARY KEY) STRICT;
	INSERT INTO person_new (years, name) SELECT age, name FROM person;
	DROP TABLE person;
	ALTER TABLE person_new RENAME TO person;
	DROP TABLE obsolete;`,

	`ALTER TABLE note RENAME TO remark;
	ALTER TABLE remark ADD COLUMN picture BLOB;
	create table if not exists colour (name TEXT PRIMARY KEY) STRICT; -- no CREATE TABLE shade
	INSERT INTO colour (name) VALUES ('red');`,
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func schemaAt(version int) fs.FS {
	files := fstest.MapFS{}
	for i, text := range reshaping[:version] {
		files[fmt.Sprintf("migrations/%05d_step.sql", i+1)] = &fstest.MapFile{Data: []byte("-- +goose Up\n" + text + "\n-- The end.\n")}
	}
	return files
}

// connectAs opens a database as the release whose latest schema has this version.
func connectAs(t *testing.T, version int, where string) *database.DB {
	t.Helper()
	db, err := database.Connect(t.Context(), where, schemaAt(version), time.Now)
	check(t, err)
	t.Cleanup(func() { db.Close() })
	return db
}

// create leaves a database at a version, holding one person and one note, and no connection to it.
func create(t *testing.T, version int, where, name string, age int) {
	t.Helper()
	first := connectAs(t, 1, where)
	check(t, first.Upgrade(t.Context(), nil))
	testkit.Write(t, first, func(tx *database.Tx) {
		tx.Exec(`INSERT INTO person (name, age) VALUES ($1, $2)`, name, age)
		tx.Exec(`INSERT INTO note (body) VALUES ($1)`, "about "+name)
	})
	check(t, first.Close())
	db := connectAs(t, version, where)
	check(t, db.Upgrade(t.Context(), nil))
	check(t, db.Close())
}

func wantColumn(t *testing.T, db *database.DB, query string, want ...string) {
	t.Helper()
	if got, err := database.All(db.Read(t.Context()), database.Column[string], query); err != nil || !slices.Equal(got, want) {
		t.Errorf("%s: %q, %v; want %q", query, got, err, want)
	}
}

// onBothDatabases gives a test a function that names a new, empty database.
func onBothDatabases(t *testing.T, test func(t *testing.T, newDatabase func() string)) {
	t.Parallel()
	t.Run("SQLite", func(t *testing.T) { test(t, func() string { return filepath.Join(t.TempDir(), "db") }) })
	t.Run("PostgreSQL", func(t *testing.T) { test(t, testkit.Postgres(t, "postgres", "fsync=off").Database) })
}

func TestCopiesSurviveMigrationsThatReshapeTables(t *testing.T) {
	const latest = 3
	onBothDatabases(t, func(t *testing.T, newDatabase func() string) {
		for _, backupVersion := range []int{1, latest} {
			source, file := newDatabase(), filepath.Join(t.TempDir(), "backup.db")
			create(t, backupVersion, source, "backed up", 30)
			check(t, connectAs(t, latest, source).CopyTo(t.Context(), file))
			backup := connectAs(t, latest, file)
			if backup.Version() != backupVersion {
				t.Errorf("a copy of version %d has version %d", backupVersion, backup.Version())
			}
			check(t, backup.Upgrade(t.Context(), nil))

			for _, targetVersion := range []int{0, 1, latest} {
				where := newDatabase()
				switch targetVersion {
				case 1:
					create(t, 1, where, "damaged", -1) // a row that would fail the second migration
				case latest:
					create(t, latest, where, "overwritten", 1)
				}
				target := connectAs(t, latest, where)
				check(t, target.ReplaceWith(t.Context(), backup))
				wantColumn(t, target, `SELECT name || ' ' || CAST(years AS TEXT) FROM person`, "backed up 30")
				wantColumn(t, target, `SELECT body FROM remark WHERE picture IS NULL`, "about backed up")
				wantColumn(t, target, `SELECT name FROM colour`, "red")
				if connectAs(t, latest, where).NeedsUpgrade() {
					t.Errorf("a target at version %d was not upgraded", targetVersion)
				}
			}
		}
	})
}

func TestOtherPeoplesTablesAreNeitherCopiedNorEmptied(t *testing.T) {
	t.Parallel()
	where, file := testkit.Postgres(t, "postgres", "fsync=off").Database(), filepath.Join(t.TempDir(), "backup.db")
	create(t, 3, where, "ours", 1)
	db := connectAs(t, 3, where)
	testkit.Write(t, db, func(tx *database.Tx) {
		tx.Exec(`CREATE TABLE obsolete (body TEXT)`) // a name that is no longer ours
		tx.Exec(`INSERT INTO obsolete (body) VALUES ('theirs')`)
	})
	check(t, db.CopyTo(t.Context(), file))
	backup := connectAs(t, 3, file)
	wantColumn(t, backup, `SELECT name FROM sqlite_schema WHERE name = 'obsolete'`)

	testkit.Write(t, backup, func(tx *database.Tx) { tx.Exec(`CREATE TABLE obsolete (body TEXT)`) })
	check(t, db.ReplaceWith(t.Context(), backup))
	wantColumn(t, db, `SELECT body FROM obsolete`, "theirs")
}

func TestAnUpgradeIsAllOrNothing(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, newDatabase func() string) {
		where, refusal := newDatabase(), errors.New("refused")
		create(t, 1, where, "kept", 1)
		db := connectAs(t, 3, where)
		err := db.Upgrade(t.Context(), func(upgraded database.Reader) error {
			_, err := database.Value[string](upgraded, `SELECT body FROM remark`)
			check(t, err)
			return refusal
		})
		if !errors.Is(err, refusal) {
			t.Errorf("the refused upgrade returned %v", err)
		}
		testkit.Write(t, db, func(tx *database.Tx) { tx.Exec(`CREATE TABLE remark (body TEXT)`) }) // in the way of the last migration
		if db.Upgrade(t.Context(), nil) == nil {
			t.Error("a migration that cannot work succeeded")
		}
		wantColumn(t, connectAs(t, 1, where), `SELECT name FROM person WHERE age = 1`, "kept")
	})
}

func TestConnectingWritesNothing(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, newDatabase func() string) {
		db := connectAs(t, 3, newDatabase())
		if _, err := database.Value[int](db.Read(t.Context()), `SELECT count(*) FROM goose_db_version`); err == nil || db.Version() != 0 {
			t.Errorf("the version table was made; the version is %d", db.Version())
		}
	})
}

func TestAnUpgradeWaitsForOlderReplicasOnly(t *testing.T) {
	t.Parallel()
	where := testkit.Postgres(t, "postgres", "fsync=off").Database()
	create(t, 1, where, "kept", 1)
	older, first, second := connectAs(t, 1, where), connectAs(t, 3, where), connectAs(t, 3, where)
	if err := first.Upgrade(t.Context(), nil); !errors.Is(err, database.ErrOlderReplica) {
		t.Fatalf("with an older replica connected: %v", err)
	}
	check(t, older.Close())
	done := make(chan error)
	go func() { done <- second.Upgrade(t.Context(), nil) }()
	check(t, errors.Join(first.Upgrade(t.Context(), nil), <-done))
	wantColumn(t, second, `SELECT name FROM colour`, "red")
}
