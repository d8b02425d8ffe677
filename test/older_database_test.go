package test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/dungeonq/dungeonq/internal/base/database"
	"github.com/dungeonq/dungeonq/internal/base/keyring"
	"github.com/dungeonq/dungeonq/internal/base/testkit"
	"github.com/dungeonq/dungeonq/test/fixture"
)

// firstRelease is the directory of the fixtures whose schema version is 1.
func firstRelease(t *testing.T) string {
	return filepath.Join(testkit.Root(t), "test", "testdata", "upgrade", "325b3d2")
}

func schemaVersion(t *testing.T, where string) int {
	db := must(database.Connect(t.Context(), where, database.Schema, time.Now))(t)
	defer db.Close()
	return db.Version()
}

func (u *upgrade) cli(args ...string) testkit.Result {
	return testkit.Finish(u.t, u.program.Command(append(args, "--data-dir", "data")...))
}

// checkCommandsLeaveTheSchemaAlone runs the host's commands on a database at schema version 1.
func (u *upgrade) checkCommandsLeaveTheSchemaAlone(database string) {
	t, before := u.t, namesIn(u.t, u.path("data"))
	if out := u.cli("doctor").Stdout; !strings.Contains(out, "ok    upgrade       pending") || !strings.Contains(out, "ok    journal") {
		t.Errorf("doctor says:\n%s", out)
	}
	u.cli("backup", "--out", "new-backup.db").Want(t, 0)
	u.cli("key").Want(t, 0, u.read("key.pem"))
	u.cli("decoy", "list").Want(t, 0, "laptop")
	u.cli("target", "check", "cache").Want(t, 0)
	u.cli("export", "--out", "new-export").Want(t, 0)
	u.program.Run("verify", "new-export", "--key", "key.pem")
	for _, command := range []string{"decoy add new", "decoy revoke laptop", "decoy test laptop", "user recover owner", "prune --days 0"} {
		u.cli(strings.Fields(command)...).Want(t, 2, "UPGRADE_PENDING")
	}
	if live, backup := schemaVersion(t, database), schemaVersion(t, u.path("new-backup.db")); live != 1 || backup != 1 {
		t.Errorf("the database has schema version %d, and its backup %d", live, backup)
	}
	if after := namesIn(t, u.path("data")); !slices.Equal(before, after) {
		t.Errorf("the directory held %q, and now %q", before, after)
	}
}

func TestOnlyAServerUpgradesSQLiteAndItKeepsACopy(t *testing.T) {
	t.Parallel()
	u := openFixture(t, firstRelease(t), "serve-sqlite")
	database, original := u.path("data/dungeonq.db"), u.read("data/dungeonq.db")
	copies := func() []string { return must(filepath.Glob(u.path("data/before-upgrade-*")))(t) }
	u.checkCommandsLeaveTheSchemaAlone(database)

	key := u.read("data/key")
	check(t, os.Remove(u.path("data/key")))
	check(t, keyring.Create(u.path("data/key")))
	u.cli("serve").Want(t, 2, "KEY_MISMATCH")
	check(t, os.WriteFile(u.path("data/key"), []byte(key), 0o600))
	if u.read("data/dungeonq.db") != original {
		t.Error("the database was changed")
	}
	altered := strings.ReplaceAll(original, "OWNER_CREATED", "OWNER_ALTERED")
	check(t, os.WriteFile(database, []byte(altered), 0o600))
	u.cli("serve").Want(t, 1, "JOURNAL_MISMATCH")
	if u.read("data/dungeonq.db") != altered || len(copies()) > 0 {
		t.Errorf("a start that was refused changed the database, or made %q", copies())
	}

	check(t, os.WriteFile(database, []byte(original), 0o600))
	for range 2 {
		u.program.Start("serve", "--data-dir", "data").Stop()
	}
	if len(copies()) != 1 || schemaVersion(t, copies()[0]) != 1 || schemaVersion(t, database) == 1 {
		t.Fatalf("the copies are %q, and the database has schema version %d", copies(), schemaVersion(t, database))
	}
	u.cli("decoy", "add", "later").Want(t, 0)
	u.cli("restore", copies()[0]).Want(t, 0, "decoy later was planted")
}

func openPostgresFixture(t *testing.T) (u *upgrade, database string) {
	u = openFixture(t, firstRelease(t), "serve-postgres")
	database = testkit.Postgres(t, "postgres", "fsync=off").Database()
	fixture.RunSQL(t, database, u.read("database.sql"))
	u.program.Env = append(u.program.Env, fixture.DatabaseVariable+"="+database)
	// The fixture's postgres target has a fixed address, which another test may be using.
	configuration, _, _ := strings.Cut(u.read("data/dungeonq.yaml"), "  - name: orders-db")
	configuration += "database: env:" + fixture.DatabaseVariable + "\n"
	check(t, os.WriteFile(u.path("data/dungeonq.yaml"), []byte(configuration), 0o600))
	return u, database
}

func TestPostgresIsNotUpgradedUnderAnOlderReplica(t *testing.T) {
	t.Parallel()
	u, database := openPostgresFixture(t)
	// The first release names its connections like this.
	replica := must(pgx.Connect(t.Context(), database+"&application_name=dungeonq%20store%20AAAAAAAAAAAAAAAAAAAAAAAAAA"))(t)
	u.cli("serve").Want(t, 2, "OLDER_REPLICA_RUNNING", "Stop every older replica")
	u.checkCommandsLeaveTheSchemaAlone(database)
	check(t, replica.Close(t.Context()))
	u.program.Start("serve", "--data-dir", "data").Stop()
	if schemaVersion(t, database) == 1 {
		t.Error("the database was not upgraded")
	}
}

func TestARestoreOverAnOlderPostgresDatabaseReadsIt(t *testing.T) {
	t.Parallel()
	u, database := openPostgresFixture(t)
	fixture.RunSQL(t, database, `CREATE TABLE invoice AS SELECT 1 AS id; DELETE FROM member WHERE name = 'auditor'`)
	u.cli("restore", "backup.db").Want(t, 0, "member auditor was removed: the journal has no record of it")
	if kept := must(filepath.Glob(u.path("data/replaced-*.db")))(t); len(kept) != 1 || schemaVersion(t, kept[0]) != 1 {
		t.Errorf("kept: %q", kept)
	}
	fixture.RunSQL(t, database, `SELECT 1 / count(*) FROM invoice`) // which fails if the table was emptied
	u.start("serve", "--data-dir", "data")
	u.checkPasswordsSignIn()
}

func TestAServerStopsIfItsDatabaseIsUpgradedBehindItsBack(t *testing.T) {
	t.Parallel()
	s := serve(t, "")
	s.post(t, "{}").want(t, 401) // it is listening
	s.alterDatabase(`INSERT INTO goose_db_version (version_id, is_applied) VALUES (9999, true)`)
	testkit.Eventually(t, "the server to stop listening", func() bool {
		_, err := s.try("POST", s.MCP.URL, "{}")
		return err != nil
	})
}
