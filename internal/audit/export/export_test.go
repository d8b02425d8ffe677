package export_test

import (
	"bytes"
	"crypto/ed25519"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/dungeonq/dungeonq/internal/audit/export"
	"github.com/dungeonq/dungeonq/internal/audit/format"
	"github.com/dungeonq/dungeonq/internal/audit/journal"
	"github.com/dungeonq/dungeonq/internal/audit/record"
	"github.com/dungeonq/dungeonq/internal/audit/verify"
	"github.com/dungeonq/dungeonq/internal/base/canon"
	"github.com/dungeonq/dungeonq/internal/base/database"
	"github.com/dungeonq/dungeonq/internal/base/refusal"
	"github.com/dungeonq/dungeonq/internal/base/testkit"
)

var key = ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))

const (
	salt      = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
	arguments = `{"customer":"real-data"}`
)

var wantTally = format.Tally{Incidents: 1, Calls: 1, JournalEvents: 2}

// newRequest returns a request for a log that holds one contact and its call.
func newRequest(t *testing.T) export.Request {
	checkpointer := journal.Checkpointer{DB: testkit.DB(t, time.Now), Key: key}
	testkit.Write(t, checkpointer.DB, func(tx *database.Tx) {
		journal.Install(tx, journal.Installation{ID: "i", Profile: record.Live})
		checkpointer.Begin(tx, "i", record.Checkpoint{})
		journal.Append(tx, journal.Fact{Kind: record.DecoyContact, Subject: "one", Incident: "one", Details: record.ContactDetails{}})
		call := record.Call{ArgumentsDigest: record.ArgumentsDigest(salt, arguments), Incident: "one", Outcome: record.OK}
		journal.Log(tx, journal.Entry{Stream: record.CallStream, Scope: "one", Body: string(canon.JSON(call)), Private: salt + arguments})
	})
	return export.Request{Checkpointer: checkpointer}
}

func wantValid(t *testing.T, path string) {
	t.Helper()
	result, err := verify.Evidence(path, key.Public().(ed25519.PublicKey))
	if err != nil || result.Holds != wantTally {
		t.Fatalf("got %s, %v", canon.JSON(result), err)
	}
}

func TestADirectoryVerifiesAndHoldsArgumentsOnlyOnRequest(t *testing.T) {
	request := newRequest(t)
	for _, request.Arguments = range []bool{false, true} {
		dir := filepath.Join(t.TempDir(), "parent", "out")
		if tally, err := request.ToDirectory(t.Context(), dir); err != nil || tally != wantTally {
			t.Fatalf("got %+v, %v", tally, err)
		}
		wantValid(t, dir)
		log, err := os.ReadFile(filepath.Join(dir, format.LogFile))
		if err != nil || strings.Contains(string(log), "real-data") != request.Arguments {
			t.Errorf("with Arguments %t, got %s, %v", request.Arguments, log, err)
		}
		if info, err := os.Stat(dir); err != nil || info.Mode().Perm() != 0o700 {
			t.Errorf("the directory is not private: %v, %v", info, err)
		}
	}
}

func TestAZipVerifies(t *testing.T) {
	var archive bytes.Buffer
	if err := newRequest(t).ToZip(t.Context(), &archive); err != nil {
		t.Fatal(err)
	}
	path := filepath.Join(t.TempDir(), "export.zip")
	if err := os.WriteFile(path, archive.Bytes(), 0o600); err != nil {
		t.Fatal(err)
	}
	wantValid(t, path)
}

func TestAFailedExportLeavesNothing(t *testing.T) {
	request := newRequest(t)
	parent := t.TempDir()
	out := filepath.Join(parent, "out")
	if _, err := request.ToDirectory(t.Context(), parent); refusal.Code(err) != "OUT_EXISTS" {
		t.Errorf("into an existing directory: %v", err)
	}
	ofUnknownIncident := export.Request{Checkpointer: request.Checkpointer, Incident: "unknown"}
	if _, err := ofUnknownIncident.ToDirectory(t.Context(), out); refusal.Code(err) != "INCIDENT_NOT_FOUND" {
		t.Errorf("of an unknown incident: %v", err)
	}

	if _, err := request.Checkpointer.Sign(t.Context()); err != nil {
		t.Fatal(err)
	}
	testkit.Write(t, request.Checkpointer.DB, func(tx *database.Tx) {
		tx.Exec(`UPDATE entry SET body = replace(body, 'INSTALLED', 'SOMETHING') WHERE position = 0`)
	})
	if _, err := request.ToDirectory(t.Context(), out); !errors.Is(err, journal.ErrAltered) {
		t.Errorf("of an altered log: %v", err)
	}
	if left, err := os.ReadDir(parent); err != nil || len(left) != 0 {
		t.Errorf("%v was left behind; %v", left, err)
	}
}
