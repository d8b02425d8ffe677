package evidence

import (
	"cmp"
	"crypto/ed25519"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/dungeonq/dungeonq/internal/canon"
	"github.com/dungeonq/dungeonq/internal/record"
)

const (
	notPresence = "That a person was present: it shows which account authenticated, and how."
	noKeyGiven  = "Who signed it. Give --key, with the public key as you got it from the publisher and not from the evidence."
)

// A document is a file that may hold a receipt: alone, in an assistant's export, or in a tool's reply.
type document struct {
	SchemaVersion string         `json:"schemaVersion"`
	Signature     *string        `json:"signature"`
	Result        jsontext.Value `json:"result"`
	raw           jsontext.Value
}

func (s source) document() (d document) {
	dir := source{path: filepath.Dir(s.path), isDir: true}
	raw, err := dir.json(filepath.Base(s.path), proofLimit)
	if err != nil || json.Unmarshal(raw, &d) != nil {
		return document{}
	}
	d.raw = raw
	if d.Result != nil {
		d = document{raw: d.Result}
		_ = json.Unmarshal(d.raw, &d) // anything else is no receipt
	}
	return d
}

func isReceipt(s source) bool {
	d := s.document()
	return d.SchemaVersion == record.AssistantEvidenceVersion || d.Signature != nil
}

func verifyReceipt(s source) (Report, error) {
	d, name := s.document(), filepath.Base(s.path)
	if d.Signature == nil {
		r, err := verifyExported(d.raw, s.key, s.kept)
		return r, in(name, err)
	}
	var receipt record.Receipt
	if err := in(name, cmp.Or(malformed("the receipt", canon.Decode(d.raw, &receipt)), sound(receipt, s.key))); err != nil {
		return Report{}, err
	}
	return receiptReport(receipt, "", s.key), nil
}

func verifyExported(raw jsontext.Value, key ed25519.PublicKey, kept *dossier) (Report, error) {
	var e record.AssistantEvidence
	if err := canon.Decode(raw, &e); err != nil {
		return Report{}, malformed("the export", err)
	}
	r := e.Response
	if r.Receipt == nil {
		return Report{}, errUnproven.Saying("the response is %s, and has no receipt to check.", r.State)
	}
	enclosed, err := record.ParseKey([]byte(e.VerificationKey.PublicKey))
	if err != nil {
		return Report{}, errInvalid.Saying("verificationKey.publicKey is no public key.")
	}
	m := r.Draft
	if err := cmp.Or(
		sound(*r.Receipt, key), sound(*r.Receipt, enclosed), // the enclosed key can show damage, and never identity
		need(m.Digest() == r.ManifestDigest, errDigest, "response.draft does not match response.manifestDigest."),
		covers(*r.Receipt, m),
		need(r.RequestID == m.RequestID && r.AssetID == m.Target &&
			r.EventID == m.IncidentID && r.ExpectedVersion == m.ExpectedGeneration &&
			r.State == record.Completed && e.ReceiptVerified && e.VerificationKey == record.Publish(enclosed),
			errLink, "the response does not say what its manifest and receipt do."),
	); err != nil {
		return Report{}, err
	}
	kept.response(raw, r)
	report := receiptReport(*r.Receipt, r.EventID, key)
	report.Checked = append(report.Checked, "The receipt is for the enclosed manifest, and has the approvals that it needs.")
	return report, nil
}

// sound checks a receipt on its own, and its signature if there is a key.
func sound(r record.Receipt, key ed25519.PublicKey) error {
	b := r.Body
	return cmp.Or(
		need(key == nil || r.Verify(key), errSignature,
			"the receipt's signature does not verify: it was altered, or another key signed it."),
		need(b.SchemaVersion == record.ReceiptVersion && b.Checks.Prove(b.Effect) &&
			b.After.Version == b.Before.Version+1 && len(b.Approvers) > 0,
			errUnproven, "the receipt does not show one approved effect with every readback true."),
	)
}

// covers requires a receipt to be for exactly this manifest.
func covers(r record.Receipt, m record.Manifest) error {
	b := r.Body
	var approvers []string
	for _, a := range b.Approvers {
		if a.At < m.ExpiresAt && !slices.Contains(approvers, a.UserID) {
			approvers = append(approvers, a.UserID)
		}
	}
	return cmp.Or(
		need(b.ManifestDigest == m.Digest(), errLink, "the receipt is for another manifestDigest."),
		need(b.RequestID == m.RequestID && b.Target == m.Target && b.Effect == m.Effect, errLink,
			"the receipt is for another request, target or effect."),
		need(b.Before.Version == m.ExpectedGeneration && b.After.Version == b.Before.Version+1, errLink,
			"the receipt is not one step on from the manifest's expectedGeneration."),
		need(len(approvers) >= m.ApprovalsNeeded, errLink, "the receipt has fewer approvers, in time, than the manifest needs."),
	)
}

func receiptReport(r record.Receipt, incident string, key ed25519.PublicKey) Report {
	report := Report{
		Authenticated: key != nil, ResponseFacts: &ResponseFacts{incident, r.Body.RequestID, r.Body.ManifestDigest, r.Body.Checks},
		Checked:   []string{"The receipt records one approved effect on " + r.Body.Target + ", with every readback true."},
		NotProven: []string{notPresence, "That the target is still in that state."},
	}
	report.NotProven = append(report.NotProven, caveats(r)...)
	if key == nil {
		report.NotProven = append([]string{noKeyGiven}, report.NotProven...)
	} else {
		report.Checked = append(report.Checked, "The key that you gave signed it, and nothing in it has changed since.")
	}
	return report
}

// caveats are what a receipt itself says that it does not prove.
func caveats(r record.Receipt) []string {
	var all []string
	if r.Body.Profile == record.Live && r.Body.Effect == record.Rotate {
		all = append(all, "That "+r.Body.Target+" has no way in but those that its receipt's findings name.")
	}
	if r.Body.Before.State == record.StoredSecretFailed {
		all = append(all, fmt.Sprintf("That %s killed the secret that was in use: the stored secret of %s had failed beforehand.",
			r.Body.RequestID, r.Body.Target))
	}
	return all
}
