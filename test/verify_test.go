package test

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"unicode/utf16"

	"github.com/go-json-experiment/json/jsontext"
	"pgregory.net/rapid"

	"github.com/dungeonq/dungeonq/internal/audit/record"
	"github.com/dungeonq/dungeonq/internal/audit/verify"
	"github.com/dungeonq/dungeonq/internal/audit/world"
	"github.com/dungeonq/dungeonq/internal/base/canon"
	"github.com/dungeonq/dungeonq/internal/base/refusal"
	"github.com/dungeonq/dungeonq/internal/base/testkit"
	"github.com/dungeonq/dungeonq/internal/lab/evidence"
)

// A forgery is a copy of a proof, to be altered.
type forgery struct {
	evidence.DefenseProof
	t       *testing.T
	world   jsontext.Value
	journal record.Governance
}

func forge(t *testing.T, dir string) *forgery {
	t.Helper()
	read := func(name string) []byte { return must(canon.Raw(must(os.ReadFile(filepath.Join(dir, name)))(t)))(t) }
	return &forgery{proofIn(t, dir), t, read("world.json"), parsed[record.Governance](t, string(read("governance.json")))}
}

func (f *forgery) at(kind string) int {
	return slices.IndexFunc(f.journal.Events, func(e record.Event) bool { return e.Body.Kind == kind })
}

func (f *forgery) event(kind string) *record.EventBody { return &f.journal.Events[f.at(kind)].Body }

// replace changes the value of a field, wherever text has it.
func (f *forgery) replace(text *jsontext.Value, field, value string) {
	f.t.Helper()
	old := regexp.MustCompile(`"` + field + `": ?("[^"]*"|\w+)`)
	if !old.Match(*text) {
		f.t.Fatalf("no %s in %s", field, *text)
	}
	*text = old.ReplaceAll(*text, []byte(`"`+field+`":`+value))
}

// detail changes one detail of an event, and covers its tracks.
func (f *forgery) detail(kind, field, value string) {
	f.replace(&f.event(kind).Details, field, value)
	f.rechain()
}

func (f *forgery) receipt(field, value string) {
	f.replace(&f.Rotation.Receipt, field, value)
	f.detail(record.RotationResult, "receiptDigest", `"`+canon.Digest(f.Rotation.Receipt)+`"`)
}

// splice puts events in the place of the one of this kind, and covers its tracks.
func (f *forgery) splice(kind string, with ...record.EventBody) {
	var events []record.Event
	for _, body := range with {
		events = append(events, record.Event{Body: body})
	}
	f.journal.Events = slices.Replace(f.journal.Events, f.at(kind), f.at(kind)+1, events...)
	f.rechain()
}

func (f *forgery) rechain() {
	var previous *string
	for i := range f.journal.Events {
		e := &f.journal.Events[i]
		e.Body.Sequence, e.Body.PreviousDigest = int64(i+1), previous
		e.Digest = canon.Digest(e.Body)
		previous = &e.Digest
	}
	f.rebind()
}

func (f *forgery) rebind() {
	f.Evidence = evidence.Digests{World: canon.Digest(f.world), Governance: canon.Digest(f.journal)}
}

func (f *forgery) save(encode func([]byte) []byte) string {
	dir := f.t.TempDir()
	for name, v := range map[string]any{"proof.json": f.DefenseProof, "world.json": f.world, "governance.json": f.journal} {
		check(f.t, os.WriteFile(filepath.Join(dir, name), encode(canon.JSON(v)), 0o600))
	}
	return dir
}

// eachLinkBreaks alters the proof in dir at every link, hiding the change from the links before it.
func eachLinkBreaks(t *testing.T, dir string) {
	const (
		digest, link, unproven, invalid = "EVIDENCE_DIGEST_MISMATCH", "EVIDENCE_LINK_BROKEN", "PROOF_NOT_PASSED", "EVIDENCE_INVALID"
		contact, asked, approved        = record.DecoyContact, record.RotationRequested, record.RotationApproved
		claimed, result, other          = record.RotationClaimed, record.RotationResult, `"other"`
	)
	for _, c := range []struct {
		code, says string
		alter      func(*forgery)
	}{
		{"", "", (*forgery).rechain}, // the forger's own tools break nothing
		{"EVIDENCE_UNKNOWN", "proof.json: schemaVersion", func(f *forgery) { f.SchemaVersion += "2" }},
		{unproven, "proof.json: checks[12] must be", func(f *forgery) { f.Checks = f.Checks[:12] }},
		{unproven, "proof.json: checks[1] must be", func(f *forgery) { f.Checks[1] = f.Checks[0] }},
		{unproven, "13 entries", func(f *forgery) { f.Checks = append(f.Checks, f.Checks[0]) }},
		{unproven, "did not pass", func(f *forgery) { f.Checks[4].Passed = false }},
		{unproven, "passed is false", func(f *forgery) { f.Passed = false }},
		{link, "timeline", func(f *forgery) { f.Timeline[5].At = 0 }},
		{invalid, "claim", func(f *forgery) { f.Claim = "MORE" }},
		{invalid, "approvalMode", func(f *forgery) { f.ApprovalMode = "HUMAN" }},
		{invalid, "approvalPresenceAttested", func(f *forgery) { f.Rotation.ApprovalPresenceAttested = true }},
		{digest, "world.json does not match evidence.worldDigest", func(f *forgery) { f.replace(&f.world, "issuedAt", "9") }},
		{digest, "governance.json does not match evidence.governanceDigest", func(f *forgery) { f.event(claimed).Now++ }},
		{"WORLD_REPLAY_MISMATCH", "world.json: Event 1", func(f *forgery) { f.replace(&f.world, "issuedAt", "9"); f.rebind() }},
		{"EVIDENCE_CHAIN_BROKEN", "governance.json: event", func(f *forgery) { f.event(claimed).Now++; f.rebind() }},
		{"EVIDENCE_CHAIN_BROKEN", "event 1 is missing", func(f *forgery) { f.journal.Events = f.journal.Events[1:]; f.rebind() }},
		{link, "eventDigest are not those of world.json", func(f *forgery) { f.detail(contact, "eventDigest", other) }},
		{link, "details.worldId", func(f *forgery) { f.detail(contact, "worldId", other) }},
		{link, "proof.json: worldId", func(f *forgery) { f.WorldID = "other" }},
		{link, "follows no DECOY_CONTACT", func(f *forgery) { f.IncidentID = "other" }},
		{link, "requestId is not yet made", func(f *forgery) { f.Rotation.RequestID = "other" }},
		{link, "alert.eventId", func(f *forgery) { f.Alert.EventID++ }},
		{unproven, "alert.state", func(f *forgery) { f.Alert.State = "PENDING" }},
		{link, "alert.receipt", func(f *forgery) { f.Alert.Receipt = "other" }},
		{link, "alert.receipt", func(f *forgery) { f.detail(record.NotificationResult, "state", `"FAILED"`) }},
		{digest, "rotation.manifest does not match", func(f *forgery) { f.replace(&f.Rotation.Manifest, "expiresAt", "1") }},
		{link, "not the one that the journal approved", func(f *forgery) {
			f.replace(&f.Rotation.Manifest, "expiresAt", "1")
			f.Rotation.ManifestDigest = canon.Digest(f.Rotation.Manifest)
		}},
		{link, "(ROTATION_APPROVED): it is out of order", func(f *forgery) { f.splice(asked) }},
		{link, "(ROTATION_CLAIMED): it is out of order: the request is awaiting approval", func(f *forgery) { f.splice(approved) }},
		{link, "(ROTATION_RESULT): it is out of order", func(f *forgery) { f.splice(claimed) }},
		{link, "the request is claimed", func(f *forgery) { f.splice(claimed, *f.event(claimed), *f.event(claimed)) }},
		{link, "the request is withdrawn", func(f *forgery) {
			denial := *f.event(claimed)
			denial.Kind = "ROTATION_DENIED"
			denial.Subject = f.Rotation.RequestID
			denial.Details = []byte(`{"state":"DENIED"}`)
			f.splice(claimed, denial, *f.event(claimed))
		}},
		{link, "not complete", func(f *forgery) { f.splice(result) }},
		{link, "not complete", func(f *forgery) { f.detail(result, "state", `"UNKNOWN"`) }},
		{link, "(ROTATION_APPROVED): details.manifestDigest", func(f *forgery) { f.detail(approved, "manifestDigest", other) }},
		{link, "(ROTATION_CLAIMED): details.incidentId", func(f *forgery) { f.detail(claimed, "incidentId", other) }},
		{digest, "receiptDigest", func(f *forgery) { f.replace(&f.Rotation.Receipt, "profile", other) }},
		{link, "is for another manifestDigest", func(f *forgery) { f.receipt("manifestDigest", other) }},
		{unproven, "all four readbacks", func(f *forgery) { delete(f.Rotation.Checks, record.OldKeyDenied) }},
		{link, "rotation.checks are not", func(f *forgery) { f.detail(result, record.OldKeyDenied, "false") }},
		{link, "checks[7].checks", func(f *forgery) { f.Checks[7].Checks[record.DecoyKeyDenied] = false }},
	} {
		f := forge(t, dir)
		c.alter(f)
		if _, err := verify.Evidence(f.save(slices.Clone), nil, evidence.Kinds()...); refusal.Code(err) != c.code ||
			err != nil && !strings.Contains(err.Error(), c.says) {
			t.Errorf("got %v, want %s %q", err, c.code, c.says)
		}
	}
}

func TestVerify(t *testing.T) {
	t.Parallel()
	dir := newDir(t)
	testkit.Run(t, "proof", "defense", "--out", dir).Want(t, 0, "All 13 checks passed", "verify "+dir)

	t.Run("reports", func(t *testing.T) {
		testkit.Run(t, "verify", dir).Want(t, 0, "Valid defense-proof", "does not prove", "a script played the Owner")
		testkit.Run(t, "verify", "--json", dir).Want(t, 0, `{"valid":true,"kind":"defense-proof","authenticated":false,`)
		r := parsed[verify.Result](t, testkit.Run(t, "verify", "--json", filepath.Join(dir, "world.json")).Want(t, 0).Stdout)
		if r.Kind != "world-bundle" || r.Claim != world.Claim || r.EventCount != 7 || r.Summary.Successes != 7 || len(r.FinalDigest) != 64 {
			t.Errorf("%+v", r)
		}
	})
	t.Run("each link", func(t *testing.T) { eachLinkBreaks(t, dir) })
	t.Run("our receipt", func(t *testing.T) {
		for field, value := range map[string]string{
			"requestId": `"other"`, "target": `"other"`, "version": "5", record.OldKeyDenied: "false",
		} {
			f := forge(t, dir)
			f.receipt(field, value)
			_, err := verify.Evidence(f.save(slices.Clone), nil, evidence.Kinds()...)
			wantRefusal(t, err, "EVIDENCE_LINK_BROKEN")
		}
	})
	t.Run("saved as UTF-16", func(t *testing.T) {
		saved := forge(t, dir).save(func(text []byte) []byte {
			return must(binary.Append(nil, binary.LittleEndian, utf16.Encode([]rune("\ufeff"+string(text)+"\r\n"))))(t)
		})
		must(verify.Evidence(saved, nil, evidence.Kinds()...))(t)
		must(verify.Evidence(filepath.Join(saved, "world.json"), nil, evidence.Kinds()...))(t)
	})
	t.Run("any changed byte of a bound file", func(t *testing.T) {
		saved := forge(t, dir).save(slices.Clone)
		rapid.Check(t, func(r *rapid.T) {
			path := filepath.Join(saved, rapid.SampledFrom([]string{"world.json", "governance.json"}).Draw(r, "file"))
			file := must(os.ReadFile(path))(t)
			defer func() { check(t, os.WriteFile(path, file, 0o600)) }()
			changed := slices.Clone(file)
			changed[rapid.IntRange(0, len(file)-1).Draw(r, "at")] ^= 1 << rapid.IntRange(0, 7).Draw(r, "bit")
			check(t, os.WriteFile(path, changed, 0o600))
			if _, err := verify.Evidence(saved, nil, evidence.Kinds()...); refusal.Code(err) == "" {
				r.Fatalf("got %v", err)
			}
		})
	})
	t.Run("bad input", func(t *testing.T) {
		invalid := func(path, code, says string) {
			t.Helper()
			testkit.Run(t, "verify", "--json", path).Want(t, 1, `{"valid":false,"error":"`+code+`"`, says)
		}
		testkit.Run(t, "verify", filepath.Join(dir, "absent")).Want(t, 2, "PATH_UNREADABLE")
		testkit.Run(t, "verify", t.TempDir()).Want(t, 1, "NOT VALID", "holds no evidence")
		invalid(filepath.Join(dir, "proof.json"), "EVIDENCE_UNKNOWN", "Give the directory")

		saved := forge(t, dir).save(slices.Clone)
		bundle := filepath.Join(saved, "world.json")
		journal := filepath.Join(saved, "governance.json")
		check(t, os.Truncate(journal, 1<<30))
		invalid(saved, "EVIDENCE_TOO_LARGE", "governance.json")
		check(t, os.Remove(journal))
		invalid(saved, "EVIDENCE_FILE_UNREADABLE", "governance.json")
		check(t, syscall.Mkfifo(journal, 0o600))
		invalid(saved, "EVIDENCE_FILE_UNREADABLE", "not a regular file")
		check(t, os.Truncate(bundle, world.MaxBundleBytes+1))
		invalid(bundle, "WORLD_EVIDENCE_TOO_LARGE", "world.json")
		check(t, os.Truncate(bundle, 100))
		invalid(bundle, "WORLD_INVALID", "world.json")
		check(t, os.WriteFile(filepath.Join(saved, "proof.json"), []byte(`{"passed":"yes"}`), 0o600))
		invalid(saved, "EVIDENCE_INVALID", "proof.json: /passed")
	})
}

func TestVerifyPublished(t *testing.T) {
	t.Parallel()
	dir := testkit.Reference(t, "defense-v1")
	testkit.Run(t, "verify", dir).Want(t, 0, "Valid defense-proof")
	for _, bundle := range []string{"defense-v1/world.json", "workspace-pilot-v1/a-world.json", "workspace-pilot-v1/b-world.json"} {
		testkit.Run(t, "verify", testkit.Reference(t, bundle)).Want(t, 0, "Valid world-bundle")
	}
	eachLinkBreaks(t, dir)
}
