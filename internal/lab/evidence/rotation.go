package evidence

import (
	"maps"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/dungeonq/dungeonq/internal/audit/format"
	"github.com/dungeonq/dungeonq/internal/audit/record"
	"github.com/dungeonq/dungeonq/internal/audit/verify"
	"github.com/dungeonq/dungeonq/internal/base/canon"
)

// issuerReceiptVersion names the format of the JavaScript DungeonQ's receipts.
const issuerReceiptVersion = "dungeonq.reference-issuer-receipt/v1"

// A Rotation is a request as a proof shows it. Manifest and receipt stay raw,
// because each implementation has its own formats for them.
type Rotation struct {
	RequestID                string         `json:"requestId"`
	Manifest                 jsontext.Value `json:"manifest"`
	ManifestDigest           string         `json:"manifestDigest"`
	Receipt                  jsontext.Value `json:"receipt"`
	Checks                   record.Checks  `json:"checks"`
	ApprovalPresenceAttested bool           `json:"approvalPresenceAttested"`
}

// checkAgainst requires r to describe a request that the journal shows as completed.
func (r Rotation) checkAgainst(request *format.Request) error {
	if canon.Digest(r.Manifest) != r.ManifestDigest {
		return format.ErrDigest.Withf("rotation.manifest does not match rotation.manifestDigest.")
	}
	if r.ManifestDigest != request.ManifestDigest {
		return format.ErrLink.Withf("rotation.manifestDigest is not the one that the journal approved.")
	}
	if canon.Digest(r.Receipt) != request.ReceiptDigest {
		return format.ErrDigest.Withf("rotation.receipt does not match the journal's receiptDigest.")
	}
	if !r.Checks.Prove(record.Rotate) {
		return format.ErrUnproven.Withf("rotation.checks must have all four readbacks true.")
	}
	if !maps.Equal(r.Checks, request.Checks) {
		return format.ErrLink.Withf("rotation.checks are not those of the journal's result.")
	}
	if r.ApprovalPresenceAttested {
		return format.ErrInvalid.Withf("rotation.approvalPresenceAttested must be false: a script approved.")
	}
	return r.checkReceipt(request.IncidentID)
}

// checkReceipt requires the receipt, whichever implementation wrote it, to be for r's manifest.
func (r Rotation) checkReceipt(incidentID string) error {
	var issuerReceipt struct {
		SchemaVersion  string `json:"schemaVersion"`
		ManifestDigest string `json:"manifestDigest"`
	}
	if json.Unmarshal(r.Receipt, &issuerReceipt) == nil && issuerReceipt.SchemaVersion == issuerReceiptVersion {
		if issuerReceipt.ManifestDigest != r.ManifestDigest {
			return format.ErrLink.Withf("rotation.receipt is for another manifestDigest.")
		}
		return nil
	}
	var manifest record.Manifest
	if err := canon.Decode(r.Manifest, &manifest); err != nil {
		return format.Malformed("rotation.manifest", err)
	}
	var receipt record.Receipt
	if err := canon.Decode(r.Receipt, &receipt); err != nil {
		return format.Malformed("rotation.receipt", err)
	}
	if manifest.RequestID != r.RequestID || manifest.IncidentID != incidentID {
		return format.ErrLink.Withf("rotation.manifest is for another request or incident.")
	}
	if err := verify.ReceiptMatchesManifest(receipt, manifest); err != nil {
		return format.At("rotation.receipt", err)
	}
	if !maps.Equal(receipt.Body.Checks, r.Checks) {
		return format.ErrLink.Withf("rotation.receipt has other checks than rotation.checks.")
	}
	return nil
}
