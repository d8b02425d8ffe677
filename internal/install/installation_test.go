package install_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dungeonq/dungeonq/internal/audit/journal"
	"github.com/dungeonq/dungeonq/internal/audit/record"
	"github.com/dungeonq/dungeonq/internal/base/certs"
	"github.com/dungeonq/dungeonq/internal/base/check"
	"github.com/dungeonq/dungeonq/internal/base/database"
	"github.com/dungeonq/dungeonq/internal/base/keyring"
	"github.com/dungeonq/dungeonq/internal/config"
	"github.com/dungeonq/dungeonq/internal/install"
)

// newHome creates an installation as a server's first start does, and closes it.
func newHome(t *testing.T) install.Home {
	home := install.Home{Dir: emptyDir(t)}
	noError(t, home.Dir.Prepare())
	i, err := home.OpenToServe(t.Context(), time.Now)
	noError(t, err)
	defer i.Close()
	noError(t, i.DB.Update(t.Context(), func(tx *database.Tx) error {
		journal.Install(tx, journal.Installation{ID: "installation-1", Profile: record.Live, KeyID: i.Ring.ID()})
		i.Checkpointer.Begin(tx, "installation-1", record.Checkpoint{})
		journal.Append(tx, journal.Fact{Kind: "FIRST"})
		return nil
	}))
	_, err = i.Checkpointer.Sign(t.Context())
	noError(t, err)
	_, err = certs.OpenAuthority(home.Dir.CertificateDir(), time.Now)
	noError(t, err)
	return home
}

// eventKinds lists the journal, oldest first.
func eventKinds(t *testing.T, home install.Home) string {
	i, err := home.Open(t.Context())
	noError(t, err)
	defer i.Close()
	events, err := journal.Search(i.DB.Read(t.Context()), "", database.Page{})
	noError(t, err)
	var kinds []string
	for _, event := range slices.Backward(events) {
		kinds = append(kinds, event.Body.Kind)
	}
	return strings.Join(kinds, " ")
}

func TestOpenRefusesAMissingDatabaseOrAnotherKey(t *testing.T) {
	t.Parallel()
	_, err := install.Home{Dir: emptyDir(t)}.Open(t.Context())
	wantError(t, err, install.ErrNoInstall)

	home := newHome(t)
	otherKey := filepath.Join(t.TempDir(), "key")
	noError(t, keyring.Create(otherKey))
	_, err = install.Home{Dir: home.Dir, Key: otherKey}.Open(t.Context())
	wantError(t, err, install.ErrKey)

	noError(t, os.WriteFile(home.Dir.AnchorFile(), nil, 0o600)) // A server has run here.
	noError(t, os.Remove(home.Dir.DatabaseFile()))
	_, err = home.OpenToServe(t.Context(), time.Now)
	wantError(t, err, install.ErrNoInstall)
	_, err = os.Stat(home.Dir.DatabaseFile())
	wantError(t, err, os.ErrNotExist)
}

func TestRestoreGoesBackToTheBackupAndKeepsWhatItReplaced(t *testing.T) {
	t.Parallel()
	home := newHome(t)
	backup := filepath.Join(t.TempDir(), "backup.db")
	noError(t, home.Backup(t.Context(), backup))
	wantError(t, home.Backup(t.Context(), backup), install.ErrBackup)

	i, err := home.Open(t.Context())
	noError(t, err)
	noError(t, i.DB.Update(t.Context(), func(tx *database.Tx) error {
		journal.Append(tx, journal.Fact{Kind: "LATER"})
		return nil
	}))
	noError(t, i.Close())

	_, err = home.Restore(t.Context(), nil, install.RestoreOptions{File: home.Dir.KeyFile()})
	wantError(t, err, install.ErrBackup)
	if got := eventKinds(t, home); got != "INSTALLED FIRST LATER" {
		t.Errorf("after a refused restore the journal is %s", got)
	}

	report, err := home.Restore(t.Context(), nil, install.RestoreOptions{File: backup})
	noError(t, err)
	if got := eventKinds(t, home); got != "INSTALLED FIRST RESTORED" || report.Unreadable != "" {
		t.Errorf("the journal is %s, and the report %+v", got, report)
	}
	_, err = os.Stat(report.Replaced)
	noError(t, err)
}

func TestDiagnoseKeepsEachProblemApartFromItsRemedy(t *testing.T) {
	t.Parallel()
	home := newHome(t)
	failures := func() []check.Result {
		validate := func() ([]config.Listener, error) { return nil, nil }
		results, err := install.Diagnose(t.Context(), home, validate, nil, time.Now)
		noError(t, err)
		return slices.DeleteFunc(results, func(r check.Result) bool { return r.OK })
	}
	if got := failures(); len(got) > 0 {
		t.Fatalf("a sound installation failed %+v", got)
	}

	caFile := filepath.Join(home.Dir.CertificateDir(), "ca.pem")
	noError(t, os.Remove(caFile))
	noError(t, os.Chmod(string(home.Dir), 0o755))
	dir := string(home.Dir)
	want := []check.Result{
		{Name: "directory", Detail: "other users can open " + dir, Remedy: "run: chmod 700 '" + dir + "'"},
		{
			Name: "certificate", Detail: caFile + " is missing or is not the local CA's certificate",
			Remedy: "restart the server to write it again",
		},
	}
	if got := failures(); !slices.Equal(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
