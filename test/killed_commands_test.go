package test

import (
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/dungeonq/dungeonq/internal/base/testkit"
	"github.com/dungeonq/dungeonq/internal/install"
)

func namesIn(t *testing.T, dir string) []string {
	var names []string
	for _, entry := range must(os.ReadDir(dir))(t) {
		names = append(names, entry.Name())
	}
	return names
}

// startUntilItWrites starts a command that will block, and waits until it has made something in dir.
func startUntilItWrites(t *testing.T, dir string, args ...string) (made string, kill func()) {
	before, cmd := namesIn(t, dir), testkit.Command(t, args...)
	check(t, cmd.Start())
	kill = func() { _ = cmd.Process.Kill(); _ = cmd.Wait() }
	t.Cleanup(kill)
	testkit.Eventually(t, args[0]+" to write", func() bool {
		for _, name := range namesIn(t, dir) {
			if inside, _ := os.ReadDir(filepath.Join(dir, name)); len(inside) > 0 && !slices.Contains(before, name) {
				made = name
			}
		}
		return made != ""
	})
	return made, kill
}

func TestTheNextBackupRemovesWhatAKilledOneLeft(t *testing.T) {
	t.Parallel()
	database, out := testkit.Postgres(t, "postgres", "fsync=off").URL("root"), t.TempDir()
	s := launch(t, "serve", "--data-dir", dirWithConfig(t, freePorts+"database: "+database))
	other := serveOnSQLite(t, "")
	check(t, s.Stop())
	blocker := must(pgx.Connect(t.Context(), database))(t)
	defer blocker.Close(t.Context())
	must(blocker.Exec(t.Context(), `BEGIN; LOCK TABLE entry`))(t)
	check(t, os.Mkdir(filepath.Join(out, ".backup2027"), 0o700)) // the operator's own

	partial, kill := startUntilItWrites(t, out, "backup", "--data-dir", s.DataDir, "--out", filepath.Join(out, "killed.db"))
	other.cli("backup", "--out", filepath.Join(out, "first.db")).Want(t, 0)
	if !slices.Contains(namesIn(t, out), partial) {
		t.Error("a running backup lost its work")
	}
	kill()
	other.cli("backup", "--out", filepath.Join(out, "second.db")).Want(t, 0)
	if left := namesIn(t, out); !slices.Equal(left, []string{".backup2027", "first.db", "second.db"}) {
		t.Fatalf("left: %q", left)
	}

	partial, kill = startUntilItWrites(t, out, "export", "--data-dir", s.DataDir, "--out", filepath.Join(out, "evidence"))
	kill()
	other.cli("export", "--out", filepath.Join(out, "evidence")).Want(t, 0)
	if slices.Contains(namesIn(t, out), partial) {
		t.Errorf("a killed export left %s", partial)
	}
}

func TestTheNextRestoreRemovesWhatAKilledOneLeft(t *testing.T) {
	t.Parallel()
	s, dir := serve(t, ""), newDir(t)
	backup := s.backup()
	check(t, os.Mkdir(dir, 0o700))
	check(t, os.WriteFile(install.Dir(dir).KeyFile(), must(os.ReadFile(install.Dir(s.DataDir).KeyFile()))(t), 0o600))
	stalled := filepath.Join(t.TempDir(), "pipe")
	check(t, syscall.Mkfifo(stalled, 0o600))
	defer must(os.OpenFile(stalled, os.O_RDWR, 0))(t).Close()

	partial, kill := startUntilItWrites(t, dir, "restore", stalled, "--data-dir", dir)
	kill()
	testkit.Run(t, "restore", backup, "--data-dir", dir).Want(t, 0)
	if slices.Contains(namesIn(t, dir), partial) {
		t.Errorf("a killed restore left %s", partial)
	}
}
