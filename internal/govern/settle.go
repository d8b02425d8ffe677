package govern

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dungeonq/dungeonq/internal/alert"
	"github.com/dungeonq/dungeonq/internal/canon"
	"github.com/dungeonq/dungeonq/internal/record"
	"github.com/dungeonq/dungeonq/internal/store"
	"github.com/dungeonq/dungeonq/internal/target"
)

// An outcome is what working on a claim found. The zero outcome proves nothing.
type outcome struct {
	target.Readback
	impossible, unfinished bool
	note                   string
}

// carryOut applies the effect and reads it back. Recovery runs it too.
func carryOut(ctx context.Context, t target.Target, claim target.Claim) outcome {
	if err := t.Apply(ctx, claim); err != nil {
		// The target may have acted despite the error.
		o := outcome{unfinished: true, note: "The effect was not confirmed: " + strings.ReplaceAll(err.Error(), "\n", "; ")}
		if _, partly := t.(target.Real); partly { // the Owner needs to see how far it got
			o.Readback = t.ReadBack(ctx, claim)
		}
		return o
	}
	return readBack(ctx, t, claim)
}

// lookUp learns what became of a claim without changing the target.
func lookUp(ctx context.Context, t target.Target, claim target.Claim) outcome {
	switch landing, err := t.Lookup(ctx, claim); {
	case err != nil:
		return outcome{note: "The target could not be asked: " + err.Error()}
	case landing == target.Impossible:
		return outcome{impossible: true, note: "The effect did not happen and no longer can. The target is free for a new request."}
	case landing == target.Uncertain:
		if _, resumable := t.(target.Real); resumable {
			return outcome{note: "The new secret does not work, and may or may not have been set. Resume the request, or abandon it."}
		}
		return outcome{note: "The target has not seen the effect, but it may yet arrive. Reconcile again once the manifest has expired."}
	}
	return readBack(ctx, t, claim)
}

func readBack(ctx context.Context, t target.Target, claim target.Claim) outcome {
	o := outcome{Readback: t.ReadBack(ctx, claim)}
	o.note = strings.Join(o.Doubts, " ")
	if !o.Checks.Prove(claim.Manifest.Effect) {
		o.note = strings.TrimSpace("The effect was applied, but is not proven. Mend the cause, then reconcile. " + o.note)
	}
	return o
}

// settle ends the lease and records the outcome. This is the only place that
// completes a request or signs a receipt.
func (c *Control) settle(tx *store.Tx, r *request, o outcome) error {
	r.lease, r.leasedUntil, r.Checks, r.Findings = "", 0, o.Checks, nil
	for _, finding := range o.Findings {
		r.Findings = append(r.Findings, canon.Clip(finding, 500))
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
	c.tell(tx, r, r.move(tx, to, record.RotationResult, "", canon.Clip(o.note, 1000)), alert.Result, "The request for %s is "+string(to))
	if to == record.Completed {
		advance(tx, r, r.Receipt.Body.After.State)
	}
	if to == record.NotApplied || to == record.Completed && !isReal(tx, r.Target) { // a real one's old secret is tried again for a week
		tx.Exec(`DELETE FROM memory WHERE request = $1`, r.ID)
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

// tell alerts of the event at sequence. The title's verb stands for the target.
func (c *Control) tell(tx *store.Tx, r *request, sequence int64, topic alert.Topic, title string) {
	m := alert.Message{
		Topic: topic, EventID: sequence, Incident: r.IncidentID, Path: "/requests/" + r.ID, Title: fmt.Sprintf(title, r.Target),
	}
	for _, a := range r.Approvals {
		m.Facts = append(m.Facts, alert.Fact{Label: "Approved by", Value: a.Username})
	}
	for _, name := range slices.Sorted(maps.Keys(r.Checks)) {
		m.Facts = append(m.Facts, alert.Fact{Label: name, Value: fmt.Sprint(r.Checks[name])})
	}
	if r.Note != "" {
		m.Facts = append(m.Facts, alert.Fact{Label: "Note", Value: r.Note})
	}
	c.Outbox.Raise(tx, m)
}
