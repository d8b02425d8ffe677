package evidence

import (
	"cmp"
	"maps"

	"github.com/go-json-experiment/json"

	"github.com/dungeonq/dungeonq/internal/canon"
	"github.com/dungeonq/dungeonq/internal/record"
)

// issuerReceiptVersion is the JavaScript DungeonQ's receipt.
const issuerReceiptVersion = "dungeonq.reference-issuer-receipt/v1"

// follows requires r to be the rotation that the trail ends in.
func (r Rotation) follows(t Trail, incidentID string) error {
	return cmp.Or(
		need(canon.Digest(r.Manifest) == r.ManifestDigest, errDigest, "rotation.manifest does not match rotation.manifestDigest."),
		need(r.ManifestDigest == t.ManifestDigest, errLink, "rotation.manifestDigest is not the one that the journal approved."),
		need(canon.Digest(r.Receipt) == t.receiptDigest, errDigest, "rotation.receipt does not match the journal's receiptDigest."),
		need(r.Checks.Prove(record.Rotate), errUnproven, "rotation.checks must have all four readbacks true."),
		need(maps.Equal(r.Checks, t.Checks), errLink, "rotation.checks are not those of the journal's result."),
		need(!r.ApprovalPresenceAttested, errInvalid, "rotation.approvalPresenceAttested must be false: a script approved."),
		r.receiptFits(incidentID),
	)
}

// receiptFits requires the receipt, whichever implementation wrote it, to be for this manifest.
func (r Rotation) receiptFits(incidentID string) error {
	var issued struct {
		SchemaVersion  string `json:"schemaVersion"`
		ManifestDigest string `json:"manifestDigest"`
	}
	if json.Unmarshal(r.Receipt, &issued) == nil && issued.SchemaVersion == issuerReceiptVersion {
		return need(issued.ManifestDigest == r.ManifestDigest, errLink, "rotation.receipt is for another manifestDigest.")
	}
	var (
		m       record.Manifest
		receipt record.Receipt
	)
	if err := cmp.Or(
		malformed("rotation.manifest", canon.Decode(r.Manifest, &m)),
		malformed("rotation.receipt", canon.Decode(r.Receipt, &receipt)),
	); err != nil {
		return err
	}
	b := receipt.Body
	return cmp.Or(
		need(m.RequestID == r.RequestID && m.IncidentID == incidentID, errLink, "rotation.manifest is for another request or incident."),
		in("rotation.receipt", covers(receipt, m)),
		need(maps.Equal(b.Checks, r.Checks), errLink, "rotation.receipt has other checks than rotation.checks."),
	)
}
