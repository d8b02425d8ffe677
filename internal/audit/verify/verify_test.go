package verify_test

import (
	"bytes"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dungeonq/dungeonq/internal/audit/format"
	"github.com/dungeonq/dungeonq/internal/audit/record"
	"github.com/dungeonq/dungeonq/internal/audit/verify"
	"github.com/dungeonq/dungeonq/internal/base/canon"
	"github.com/dungeonq/dungeonq/internal/base/refusal"
)

func assistantEvidence() record.AssistantEvidence {
	f := newFixture()
	request := record.Request{
		ID: "r", IncidentID: "incident", Target: "db", State: record.Completed,
		Manifest: f.manifest, ManifestDigest: f.manifest.Digest(), Receipt: f.signedReceipt(),
	}
	return record.AssistantEvidence{
		SchemaVersion: record.AssistantEvidenceVersion, Response: request.Response(),
		VerificationKey: f.index.VerificationKey, ReceiptVerified: true,
	}
}

func TestAReceiptInEachWrapping(t *testing.T) {
	evidence := assistantEvidence()
	receipt := evidence.Response.Receipt
	for _, document := range []any{receipt, evidence, map[string]any{"result": receipt}, map[string]any{"result": evidence}} {
		content := canon.JSON(document)
		result := must(verify.Evidence(writeFile(t, "r.json", content), public(signingKey)))
		if result.Kind != "receipt" || !result.Authenticated || result.RequestID != "r" {
			t.Errorf("got %s", canon.JSON(result))
		}
		_, err := verify.Evidence(writeFile(t, "r.json", bytes.Replace(content, []byte("owner"), []byte("other"), 1)), public(signingKey))
		wantFault(t, err, format.ErrSignature, "r.json: the receipt's signature")
	}
}

func TestAlteredAssistantEvidenceFailsEvenWithoutAKey(t *testing.T) {
	for _, c := range []struct {
		fault *refusal.Error
		says  string
		alter func(*record.AssistantEvidence)
	}{
		{format.ErrUnproven, "no receipt", func(e *record.AssistantEvidence) { e.Response.Receipt = nil }},
		{format.ErrSignature, "signature", func(e *record.AssistantEvidence) { e.Response.Receipt.Body.CompletedAt++ }},
		{format.ErrDigest, "response.draft", func(e *record.AssistantEvidence) { e.Response.Draft.Target = "other" }},
		{format.ErrLink, "does not say", func(e *record.AssistantEvidence) { e.Response.AssetID = "other" }},
		{format.ErrLink, "does not say", func(e *record.AssistantEvidence) { e.VerificationKey.KeyID = "other" }},
	} {
		evidence := assistantEvidence()
		c.alter(&evidence)
		_, err := verify.AssistantEvidence(canon.JSON(evidence), nil, nil)
		wantFault(t, err, c.fault, c.says)
	}
}

func TestABundleVerifiesButNoKeyVouchesForIt(t *testing.T) {
	path := writeFile(t, "w.json", canon.JSON(newFixture().bundle))
	if result := must(verify.Evidence(path, nil)); result.Kind != "world-bundle" || result.EventCount != 1 || result.WorldID != "w" {
		t.Errorf("got %s", canon.JSON(result))
	}
	_, err := verify.Evidence(path, public(signingKey))
	wantFault(t, err, format.ErrUnsigned, "Leave --key out")
}

func TestPathsThatAreNotEvidence(t *testing.T) {
	_, err := verify.Evidence(filepath.Join(t.TempDir(), "absent"), nil)
	wantFault(t, err, verify.ErrUnreadable, "Check the path")
	_, err = verify.Evidence(t.TempDir(), nil)
	wantFault(t, err, format.ErrUnknown, "holds no evidence")
	_, err = verify.Evidence(writeFile(t, "r.html", []byte("<title>DungeonQ evidence</title>")), nil)
	wantFault(t, err, format.ErrUnknown, "r.html is a report")
	_, err = verify.Evidence(writeFile(t, "e.zip", []byte("text")), nil)
	wantFault(t, err, format.ErrFile, "e.zip cannot be read")
}

func TestAKindFromTheCaller(t *testing.T) {
	kind := verify.Kind{
		Name:    "note",
		Matches: func(s verify.Source) bool { return s.Has("note.json") },
		Verify: func(s verify.Source) (verify.Result, error) {
			note, err := s.ReadJSON("note.json", verify.Limit{Bytes: 20, Fault: format.ErrTooLarge})
			return verify.Result{OtherFacts: note}, err
		},
	}
	dir := writeFiles(t, map[string]string{"note.json": `{ "count": 2 }`})
	want := `{"valid":true,"kind":"note","authenticated":false,"checked":[],"notProven":[],"count":2}`
	if got := string(canon.JSON(must(verify.Evidence(dir, nil, kind)))); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	_, err := verify.Evidence(dir, public(signingKey), kind)
	wantFault(t, err, format.ErrUnsigned, "")
	_, err = verify.Evidence(writeFiles(t, map[string]string{"note.json": strings.Repeat(" ", 21)}), nil, kind)
	wantFault(t, err, format.ErrTooLarge, "note.json is over 20 bytes")
}

func TestLongListsAreAbridged(t *testing.T) {
	var contents verify.Contents
	for range 50 {
		contents.AddRequest(verify.ListedRequest{})
	}
	if contents.Abridged {
		t.Error("a list that just fits is marked as abridged")
	}
	contents.AddRequest(verify.ListedRequest{})
	if len(contents.Requests) != 50 || !contents.Abridged {
		t.Errorf("got %d requests, and abridged is %t", len(contents.Requests), contents.Abridged)
	}
}
