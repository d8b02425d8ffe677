package rotation

import (
	"strings"
	"testing"
	"testing/synctest"

	"github.com/dungeonq/dungeonq/internal/audit/record"
	"github.com/dungeonq/dungeonq/internal/base/secret"
	"github.com/dungeonq/dungeonq/internal/respond/target"
)

func rotate(t *testing.T, w *world) target.Readback {
	t.Helper()
	db, claim := w.start()
	if err := db.Apply(t.Context(), claim); err != nil {
		t.Fatal(err)
	}
	return db.ReadBack(t.Context(), claim)
}

// The process dies at each call in turn, both before the call has had its effect and after.
func TestACrashAtAnyPointEndsInOneRotation(t *testing.T) {
	for _, after := range []bool{false, true} {
		for at, finished := 1, false; !finished; at++ {
			synctest.Test(t, func(t *testing.T) {
				w := newWorld()
				db, claim := w.start()
				w.crashAt, w.crashAfter = at, after
				if db.Apply(t.Context(), claim) == nil {
					db.ReadBack(t.Context(), claim)
				}
				if finished = !w.crashed(); finished && at < 25 {
					t.Fatalf("a rotation made only %d calls", at)
				}
				db.probes.closeAll()

				// Looking must neither miss a change nor prove a rotation that is not whole.
				db, claim = w.start()
				landing, err := db.Lookup(t.Context(), claim)
				if err != nil || landing == target.Impossible && w.password != "old" {
					t.Fatalf("after a crash at call %d the lookup gave %v, %v", at, landing, err)
				}
				if found := db.ReadBack(t.Context(), claim); found.Checks.Prove(record.Rotate) {
					w.wantRotated(t, found)
				}
				w.wantRotated(t, rotate(t, w))
			})
			if t.Failed() {
				t.Fatalf("the crash was at call %d; after its effect: %v", at, after)
			}
		}
	}
}

func TestASessionThatSetsTheOldSecretBackLosesTheNextRound(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld()
		w.onceListed = func() {
			w.password = "old"
			w.connect("old")
		}
		w.wantRotated(t, rotate(t, w))
	})
}

func TestWhichStoredValuesAreOverwritten(t *testing.T) {
	for _, c := range []struct {
		stored, known string
		allowed       bool
	}{
		{stored: "old", allowed: true},
		{stored: "  old ", allowed: true},
		{stored: "", allowed: true},
		{stored: "earlier", known: "earlier", allowed: true},
		{stored: "earlier"},
		{stored: "URL=postgres://app:old@db", known: "old"},
	} {
		synctest.Test(t, func(t *testing.T) {
			w := newWorld()
			w.stored, w.known[c.known] = c.stored, true
			db, claim := w.start()
			errCheck, errApply := db.Check(t.Context(), claim.Known), db.Apply(t.Context(), claim)
			switch {
			case (errCheck == nil) != c.allowed || (errApply == nil) != c.allowed:
				t.Errorf("%q: the check gave %v, and applying %v", c.stored, errCheck, errApply)
			case c.allowed:
				w.wantRotated(t, db.ReadBack(t.Context(), claim))
			case w.stored != c.stored || w.password != "old":
				t.Errorf("%q was refused, yet something changed", c.stored)
			}
		})
	}
}

// schemaOneRecords is a claim as database schema 1 kept it, which got as far as proving its new secret.
func schemaOneRecords() map[string]secret.Value {
	const id = "attempt-0123456789abcdef"
	records := map[string]secret.Value{}
	for step, value := range map[string]string{
		"OLD_SECRET_SEALED": "old", "NEW_SECRET_SEALED": "new", "ATTEMPT_BEGUN": id, "SETTING_SECRET": id, "SECRET_PUBLISHED": id,
		"ENDING_SESSIONS": id + `{"last":true,"sessions":["1"]}`, "NEW_SECRET_PROVEN": id, "OWN_SESSION_SETTLED primary": id + "ended",
	} {
		records[step] = secret.New(value)
	}
	return records
}

func TestAClaimFromSchemaOneCanBeReconciledOrResumed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld()
		w.records, w.password, w.stored, w.passwordsSet["new"] = schemaOneRecords(), "new", "new", true
		db, claim := w.start()
		if found := db.ReadBack(t.Context(), claim); !strings.Contains(strings.Join(found.Doubts, " "), "still open: 1") {
			t.Errorf("a session that it listed was forgotten: %q", found.Doubts)
		}
		clear(w.sessions)
		w.wantRotated(t, db.ReadBack(t.Context(), claim))

		// Here the password was set and never published, so the store holds one that no longer works.
		w.records, w.stored = schemaOneRecords(), "old"
		w.wantRotated(t, rotate(t, w))
	})
}

func TestProgressOfALaterVersionIsRefused(t *testing.T) {
	w := newWorld()
	w.records[progressName] = secret.New(`{"version":2}`)
	db, claim := w.start()
	if err := db.Apply(t.Context(), claim); err == nil || w.calls != 0 {
		t.Errorf("it made %d calls, and gave %v", w.calls, err)
	}
}
