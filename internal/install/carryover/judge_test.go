package carryover

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/dungeonq/dungeonq/internal/audit/journal"
	"github.com/dungeonq/dungeonq/internal/audit/record"
	"github.com/dungeonq/dungeonq/internal/base/database"
	"github.com/dungeonq/dungeonq/internal/base/keyring"
	"github.com/dungeonq/dungeonq/internal/base/testkit"
)

// An installation is one copy of a database. Copies share their first event, as a backup and its source do.
type installation struct {
	journal.Checkpointer
	t *testing.T
}

func newInstallation(t *testing.T, clock *testkit.Clock, ring *keyring.Ring) installation {
	db := testkit.DB(t, clock.Now)
	i := installation{journal.Checkpointer{DB: db, Key: ring.Evidence(), Anchor: filepath.Join(t.TempDir(), "anchor")}, t}
	testkit.Write(t, db, func(tx *database.Tx) {
		journal.Install(tx, journal.Installation{ID: "installation-1", Profile: record.Live, KeyID: ring.ID()})
		i.Begin(tx, "installation-1", record.Checkpoint{})
		journal.Append(tx, journal.Fact{Kind: "SHARED", Subject: "everyone"})
	})
	return i
}

func (i installation) change(subjects ...string) {
	testkit.Write(i.t, i.DB, func(tx *database.Tx) {
		for _, subject := range subjects {
			journal.Append(tx, journal.Fact{Kind: "CHANGED", Subject: subject, Details: map[string]string{"by": "owner"}})
		}
	})
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestWhichChangesAreCarriedOver(t *testing.T) {
	keyFile := filepath.Join(t.TempDir(), "key")
	must(t, keyring.Create(keyFile))
	ring, err := keyring.Load(keyFile)
	must(t, err)
	var now testkit.Clock
	backup, replaced := newInstallation(t, &now, ring), newInstallation(t, &now, ring)
	changedAt := now.Now().UnixMilli()
	replaced.change("signed", "overruled")
	checkpoint, err := replaced.Sign(t.Context())
	must(t, err)
	replaced.change("unsigned")
	now.Move(time.Minute)
	backup.change("overruled", "only in the backup")

	const carried, ignored = "carried over", "not listed"
	errRollBack := errors.New("roll back, so that each case starts from the same backup")
	for name, c := range map[string]struct {
		candidate   Candidate
		leaveAllOut bool
		want        string
	}{
		"signed access":       {candidate: Candidate{Subject: "signed", GivesAccess: true}, want: carried},
		"an unsigned removal": {candidate: Candidate{Subject: "unsigned"}, want: carried},
		"an implied change":   {candidate: Candidate{Subject: "other", Implied: &Event{Kind: "CHANGED", At: changedAt}}, want: carried},
		"no difference":       {candidate: Candidate{Subject: "signed", Same: true}, want: ignored},
		"the backup's change": {candidate: Candidate{Subject: "only in the backup"}, want: ignored},
		"unsigned access": {
			candidate: Candidate{Subject: "unsigned", GivesAccess: true}, want: "no valid checkpoint signs its journal event",
		},
		"no event":    {candidate: Candidate{Subject: "other"}, want: "the journal has no record of it"},
		"overruled":   {candidate: Candidate{Subject: "overruled"}, want: "the backup has a later change"},
		"an obstacle": {candidate: Candidate{Subject: "signed", Obstacle: "the name is taken"}, want: "the name is taken"},
		"another value": {
			candidate: Candidate{Subject: "signed", Agrees: func(*Event) bool { return false }}, want: "the journal says otherwise",
		},
		"nothing wanted": {candidate: Candidate{Subject: "signed"}, leaveAllOut: true, want: "you asked for nothing to be carried over"},
	} {
		judge, err := NewJudge(replaced.Checkpointer, backup.DB.Read(t.Context()), replaced.DB.Read(t.Context()), c.leaveAllOut)
		must(t, err)
		must(t, judge.JournalError)
		c.candidate.Kinds = []string{"CHANGED"}
		var accepted bool
		if err := backup.DB.Update(t.Context(), func(tx *database.Tx) error {
			_, accepted = judge.Accept(tx, c.candidate)
			return errRollBack
		}); !errors.Is(err, errRollBack) {
			t.Fatal(err)
		}
		got := ignored
		if len(judge.LeftOut) > 0 {
			got = judge.LeftOut[0].Reason
		}
		if len(judge.CarriedOver) > 0 && judge.CarriedOver[0].At == changedAt {
			got = carried
		}
		if got != c.want || accepted != (c.want == carried) {
			t.Errorf("%s: got %q, accepted %v; want %q", name, got, accepted, c.want)
		}
	}

	// A database that lacks what its data directory saw signed has been rolled back, so its own checkpoint is not trusted.
	later, err := record.SignCheckpoint(ring.Evidence(), checkpoint.Origin, checkpoint.Size+10, checkpoint.Root)
	must(t, err)
	must(t, os.WriteFile(replaced.Anchor, []byte(later.Note), 0o600))
	judge, err := NewJudge(replaced.Checkpointer, backup.DB.Read(t.Context()), replaced.DB.Read(t.Context()), false)
	must(t, err)
	testkit.Write(t, backup.DB, func(tx *database.Tx) {
		_, accepted := judge.Accept(tx, Candidate{Subject: "signed", Kinds: []string{"CHANGED"}, GivesAccess: true})
		if accepted || !judge.RolledBack {
			t.Errorf("from a database that was rolled back, accepted is %v and RolledBack is %v", accepted, judge.RolledBack)
		}
	})
}
