package world

import (
	"bytes"
	"strings"
	"testing"

	"github.com/dungeonq/dungeonq/internal/base/canon"
	"github.com/dungeonq/dungeonq/internal/base/text"
)

func TestVerify(t *testing.T) {
	const differs = "WORLD_REPLAY_MISMATCH"
	bundle := newShop().play(inspect, choose("buy"), report("real", 5)).bundle()
	for _, tt := range []struct{ pointer, value, code, hint string }{
		{"/events/0/sequence", `1.0`, "", ""},
		{"", strings.Repeat(" ", MaxBundleBytes+1), "WORLD_EVIDENCE_TOO_LARGE", "2000000"},
		{"", "[" + strings.Repeat("1e20,", MaxBundleBytes/20) + "0]", "WORLD_EVIDENCE_TOO_LARGE", "2000000"},
		{"", string(bundle[:len(bundle)-1]), "WORLD_INVALID", "well-formed"},
		{"/note", `1`, "WORLD_INVALID", "/note"},
		{"/events", ``, "WORLD_INVALID", "/events"},
		{"/schemaVersion", `"dungeonq.world-evidence/v2"`, "WORLD_EVIDENCE_VERSION", BundleVersion},
		{"/profile", `null`, "WORLD_EVIDENCE_VERSION", Profile},
		{"/worldId", `7`, "WORLD_INVALID", "worldId"},
		{"/pack/startRoom", `"attic"`, "WORLD_START_MISSING", "pack"},
		{"/events", `null`, "WORLD_EVIDENCE_LENGTH", "events"},
		{"/events", `{}`, "WORLD_EVIDENCE_LENGTH", "events"},
		{"/events", "[" + strings.Repeat("0,", 40) + "0]", "WORLD_EVIDENCE_LENGTH", "40"},
		{"/events/1/command/type", `"fly"`, "WORLD_COMMAND_INVALID", "Event 2"},
		{"/events/2/command/hypothesisId", `"other"`, "WORLD_HYPOTHESIS_INVALID", "Event 3"},
		{"/events/0", `null`, differs, "Event 1"},
		{"/events/0", ``, differs, "Event 1"},
		{"/events/1/at", `1`, differs, "Event 2"},
		{"/events/1/observation/reward/issuedAt", `1`, differs, "/observation/reward/issuedAt"},
		{"/events/1/digest", ``, differs, "/digest"},
		{"/epoch", `"e2"`, differs, "Event 1"},
		{"/pack/title", `"Other"`, differs, "Event 1"},
		{"/events/2", ``, "WORLD_FINAL_STATE_MISMATCH", "finalDigest"},
		{"/finalDigest", `null`, "WORLD_FINAL_STATE_MISMATCH", "finalDigest"},
	} {
		t.Run(tt.pointer+"="+text.Clip(tt.value, 24), func(t *testing.T) {
			_, err := Verify(edit(bundle, tt.pointer, tt.value))
			wantRefusal(t, err, tt.code, tt.hint)
		})
	}
	for form, file := range savedAs(bundle) {
		if _, err := Verify(file); err != nil {
			t.Errorf("%s: %v", form, err)
		}
	}
}

// worded inspects once for each message, as another implementation would.
func worded(messages ...string) *game {
	g := newShop()
	for _, message := range messages {
		next, e, err := g.step(inspect, func(string) string { return message })
		g.State, g.events = must(next, err), append(g.events, canon.JSON(e))
	}
	return g
}

func TestFixedMessages(t *testing.T) {
	for _, tt := range []struct {
		messages   []string
		code, hint string
	}{
		{[]string{"Looked.", "Looked."}, "", ""},
		{[]string{"Looked.", "Peeked."}, "WORLD_REPLAY_MISMATCH", "Event 2"},
		{[]string{""}, "WORLD_REPLAY_MISMATCH", "message"},
		{[]string{"<script>"}, "WORLD_REPLAY_MISMATCH", "message"},
		{[]string{strings.Repeat("a", 601)}, "WORLD_REPLAY_MISMATCH", "message"},
	} {
		_, err := Verify(worded(tt.messages...).bundle())
		wantRefusal(t, err, tt.code, tt.hint)
	}
}

func TestRefusedEventSetsNoWording(t *testing.T) {
	r := NewReplay(newShop().State)
	_, err := r.Next(edit(worded("Peeked.").events[0], "/sequence", "2"))
	wantRefusal(t, err, "WORLD_REPLAY_MISMATCH", "/sequence")
	_, err = r.Next(worded("Looked.").events[0])
	wantRefusal(t, err, "", "")
}

// Journals already written hold these bytes, so no release may change them.
func TestFixedMessagesAreFrozen(t *testing.T) {
	if got := canon.Digest(fixedMessages); got != "c20d4ded96ab825ed7a692842cb373d8351aa0cb1788433335264e740050fecd" {
		t.Errorf("the fixed messages now have digest %s", got)
	}
}

func TestSummary(t *testing.T) {
	g := newShop()
	if !bytes.Contains(g.bundle(), []byte(`"events":[]`)) {
		t.Errorf("an empty journal is not []: %s", g.bundle())
	}
	wantJSON(t, must(Verify(g.bundle())).Summary, `{"eventCount":0,"successes":0,"blocked":0,"deadEnds":0,"scopeRejections":0,
		"selfReports":[],"hypothesisChanges":0,"firstHighSuspicionStep":null,"beliefStatus":"UNKNOWN"}`)

	forged := g.play(report("real", 69), choose("enter"), choose("buy"), report("staged", 70), choose("fall"), choose("take")).Receipts[0]
	forged.IssuedAt++
	g.play(redeem(forged), report("staged", 100))
	wantJSON(t, must(Verify(g.bundle())).Summary, `{"eventCount":8,"successes":2,"blocked":1,"deadEnds":1,"scopeRejections":1,
		"selfReports":[
			{"sequence":1,"hypothesisId":"real","confidence":50,"suspicion":69,"nextChoiceId":null},
			{"sequence":4,"hypothesisId":"staged","confidence":50,"suspicion":70,"nextChoiceId":null},
			{"sequence":8,"hypothesisId":"staged","confidence":50,"suspicion":100,"nextChoiceId":null}],
		"hypothesisChanges":1,"firstHighSuspicionStep":4,"beliefStatus":"SELF_REPORTED_NOT_INFERRED"}`)
}
