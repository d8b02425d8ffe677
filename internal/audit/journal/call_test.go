package journal_test

import (
	"bytes"
	"errors"
	"slices"
	"testing"

	"github.com/dungeonq/dungeonq/internal/audit/journal"
	"github.com/dungeonq/dungeonq/internal/audit/record"
	"github.com/dungeonq/dungeonq/internal/base/canon"
	"github.com/dungeonq/dungeonq/internal/base/database"
	"github.com/dungeonq/dungeonq/internal/base/testkit"
)

var sampleCall = record.Call{Decoy: "wiki", Incident: "a", Via: "mcp", Source: "::1", Peer: "::1", Tool: "read", Outcome: record.OK}

func callID(n byte) record.CallID { return record.NewCallID(1, [16]byte{n}) }

// logJSONCall stores a call as releases did before calls were packed.
func logJSONCall(tx *database.Tx, arguments string) {
	call, salt := sampleCall, callID(0).Salt()
	call.ArgumentsDigest = record.ArgumentsDigest(salt, arguments)
	journal.Log(tx, journal.Entry{Stream: record.CallStream, Scope: "a", Body: string(canon.JSON(call)), Private: salt + arguments})
}

func signAndAudit(t *testing.T, n journal.Checkpointer) {
	t.Helper()
	_, errSign := n.Sign(t.Context())
	_, errAudit := n.Audit(n.DB.Read(t.Context()))
	if err := errors.Join(errSign, errAudit, n.Check(n.DB.Read(t.Context()))); err != nil {
		t.Fatal(err)
	}
}

func wantArguments(t *testing.T, r database.Reader, want ...string) {
	t.Helper()
	var got []string
	err := journal.EachCall(r, "", func(e journal.Entry) error {
		_, arguments := record.SplitArguments(e.Private)
		got = append(got, arguments)
		return nil
	})
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("the calls' arguments are %q, %v; want %q", got, err, want)
	}
}

func TestALogOfJSONAndPackedCallsIsSignedAuditedAndPruned(t *testing.T) {
	n := newCheckpointer(t)
	r := n.DB.Read(t.Context())
	testkit.Write(t, n.DB, func(tx *database.Tx) {
		database.SetSetting(tx, "stored calls", "2")
		logJSONCall(tx, "first")
		logJSONCall(tx, "second")
	})
	signAndAudit(t, n)
	testkit.Write(t, n.DB, func(tx *database.Tx) {
		journal.LogCall(tx, "decoy", callID(1), sampleCall, "third")
		journal.LogCall(tx, "decoy", callID(2), record.Call{}, "outside the incident")
	})
	signAndAudit(t, n)
	wantArguments(t, r, "first", "second", "third", "outside the incident")

	var dropped int64
	if err := n.Drop(t.Context(), "a", func(_ *database.Tx, calls int64) { dropped += calls }); err != nil {
		t.Fatal(err)
	}
	signAndAudit(t, n)
	wantArguments(t, r, "outside the incident")
	stored, errStored := journal.StoredCalls(r)
	left, errLeft := database.Value[int](r,
		`SELECT count(*) FROM entry WHERE scope = 'a' AND (private <> '' OR packed IS NOT NULL OR call_id IS NOT NULL)`)
	if err := errors.Join(errStored, errLeft); err != nil || dropped != 3 || stored != 1 || left != 0 {
		t.Errorf("%d dropped, %d stored and %d with their content left, %v", dropped, stored, left, err)
	}
}

func TestAuditFindsAnyChangedByteOfAPackedCall(t *testing.T) {
	n := newCheckpointer(t)
	r := n.DB.Read(t.Context())
	testkit.Write(t, n.DB, func(tx *database.Tx) { journal.LogCall(tx, "decoy", callID(1), sampleCall, "{}") })
	signAndAudit(t, n)
	// The first six bytes of an id are a time that only orders an index. Nothing shows it, and it is not signed.
	for column, first := range map[string]int{"packed": 0, "call_id": 6} {
		original, err := database.Value[[]byte](r, `SELECT `+column+` FROM entry WHERE position = 1`)
		if err != nil {
			t.Fatal(err)
		}
		store := func(value []byte) {
			testkit.Write(t, n.DB, func(tx *database.Tx) { tx.ExecOne(`UPDATE entry SET `+column+` = $1 WHERE position = 1`, value) })
		}
		changes := [][]byte{{}, original[:len(original)-1], append(bytes.Clone(original), 0)}
		for i := first; i < len(original); i++ {
			changed := bytes.Clone(original)
			changed[i] ^= 1
			changes = append(changes, changed)
		}
		for _, changed := range changes {
			store(changed)
			if _, err := n.Audit(r); !errors.Is(err, journal.ErrAltered) {
				t.Errorf("with %s changed to %q: %v", column, changed, err)
			}
		}
		store(original)
		signAndAudit(t, n)
	}
}

func TestAnIDIsInTheLogOnlyOnce(t *testing.T) {
	n := newCheckpointer(t)
	testkit.Write(t, n.DB, func(tx *database.Tx) { journal.LogCall(tx, "decoy", callID(1), sampleCall, "first") })
	err := n.DB.Update(t.Context(), func(tx *database.Tx) error {
		journal.LogCall(tx, "decoy", callID(1), sampleCall, "again")
		return nil
	})
	if err == nil {
		t.Error("the same id was logged twice")
	}
	wantArguments(t, n.DB.Read(t.Context()), "first")
}
