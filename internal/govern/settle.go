package govern

import (
	"cmp"

	"github.com/dungeonq/dungeonq/internal/alert"
	"github.com/dungeonq/dungeonq/internal/canon"
	"github.com/dungeonq/dungeonq/internal/record"
	"github.com/dungeonq/dungeonq/internal/store"
)

// maxFinding bounds a finding or a note, in bytes. One may quote an outside service, or list every route.
const maxFinding = 4000

// settle ends the lease and records the outcome. This is the only place that
// completes a request or signs a receipt.
func (c *Control) settle(tx *store.Tx, r *request, o outcome) error {
	r.Checks, r.Findings = o.Checks, nil
	for _, finding := range o.Findings {
		r.Findings = append(r.Findings, canon.Clip(finding, maxFinding))
	}
	to := record.Unknown
	if o.impossible {
		to = record.NotApplied
	} else if !o.unfinished && o.Checks.Prove(r.Manifest.Effect) {
		to = record.Completed
		if err := c.sign(tx, r, o.Before); err != nil {
			return err
		}
	}
	var scope []alert.Fact
	if o.Scope != "" {
		scope = append(scope, alert.Fact{Label: "Scope", Value: o.Scope})
	}
	c.end(tx, r, to, record.RotationResult, "", canon.Clip(o.note, maxFinding), scope...)
	if to == record.Completed {
		scheduleSweep(tx, r, o.SweepAfter)
		advance(tx, r, r.Receipt.Body.After.State)
	}
	if to == record.NotApplied || to == record.Completed && !isReal(tx, r.Target) { // a real one's old secret is tried again for a week
		r.forget(tx)
	}
	return nil
}

func (c *Control) sign(tx *store.Tx, r *request, before string) error {
	d, generation := c.Targets[r.Target].Describe(), r.Manifest.ExpectedGeneration
	body := record.ReceiptBody{
		SchemaVersion: record.ReceiptVersion, Profile: r.Manifest.Profile, RequestID: r.ID, Target: r.Target, Effect: r.Manifest.Effect,
		ManifestDigest: r.ManifestDigest, Approvers: r.Approvals,
		Before: record.Standing{Version: generation, State: cmp.Or(before, d.Before)},
		After:  record.Standing{Version: generation + 1, State: d.After},
		Checks: r.Checks, Findings: r.Findings, CompletedAt: tx.Millis(), KeyID: c.Ring.ID(),
	}
	signature, err := record.Sign(c.Ring.Evidence(), record.ReceiptVersion, body)
	r.Receipt = &record.Receipt{Body: body, Signature: signature}
	return err
}
