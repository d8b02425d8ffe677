package proof

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/dungeonq/dungeonq/internal/audit/record"
	"github.com/dungeonq/dungeonq/internal/base/secret"
	"github.com/dungeonq/dungeonq/internal/desk/auth"
	"github.com/dungeonq/dungeonq/internal/respond/approval"
)

// This file holds the checks of approval and rotation.

func (d *defenseProof) checkUnapprovedApplyIsRefused(ctx context.Context) error {
	request, err := d.onlyRequest(ctx, record.AwaitingHuman)
	if err != nil {
		return err
	}
	d.request = request
	_, err = d.apply(ctx)
	if err := expectRefusal("an apply without approval", err, approval.ErrUnapproved.Code); err != nil {
		return err
	}
	if err := d.expectRequestUnchanged(ctx); err != nil {
		return err
	}
	return d.expectNotRotated(ctx)
}

func (d *defenseProof) checkApprovalNeedsOwnerAndExactDigest(ctx context.Context) error {
	if err := d.expectWrongApprovalsRefused(ctx); err != nil {
		return err
	}
	if err := d.expectRequestUnchanged(ctx); err != nil {
		return err
	}

	if err := approve(ctx, d.lab.desk, d.request.ID, d.lab.password, d.request.ManifestDigest); err != nil {
		return fmt.Errorf("approve the request: %w", err)
	}
	approved, err := d.onlyRequest(ctx, record.Approved)
	if err != nil {
		return err
	}
	if approved.ManifestDigest != d.request.ManifestDigest {
		return errors.New("a different manifest was approved")
	}
	if len(approved.Approvals) != 1 || approved.Approvals[0].Username != d.lab.Owner.Username {
		return fmt.Errorf("the approvals are %+v, not one by the Owner", approved.Approvals)
	}
	// An approval permits the rotation, but must not start it.
	return d.expectNotRotated(ctx)
}

// expectWrongApprovalsRefused tries three approvals, each of which is wrong in just one way.
func (d *defenseProof) expectWrongApprovalsRefused(ctx context.Context) error {
	request := d.request
	err := approve(ctx, d.lab.deskWithMCPToken(), request.ID, d.lab.password, request.ManifestDigest)
	if err := expectUnauthenticated("an approval with the Actor's token", err); err != nil {
		return err
	}

	otherManifest := request.Manifest
	otherManifest.MaxEffects++
	err = approve(ctx, d.lab.desk, request.ID, d.lab.password, otherManifest.Digest())
	if err := expectRefusal("an approval of another digest", err, approval.ErrManifestChanged.Code); err != nil {
		return err
	}

	wrongPassword := secret.Token().Reveal()
	err = approve(ctx, d.lab.desk, request.ID, wrongPassword, request.ManifestDigest)
	return expectRefusal("an approval with a wrong password", err, auth.ErrFailed.Code)
}

// checkRotation applies the approved request. It does not rely on the readbacks
// that the lab reports, but makes all four again itself.
func (d *defenseProof) checkRotation(ctx context.Context) error {
	approvedDigest := d.request.ManifestDigest
	applied, err := d.apply(ctx)
	if err != nil {
		return fmt.Errorf("apply the request: %w", err)
	}
	d.request = applied
	switch {
	case applied.State != record.Completed:
		return fmt.Errorf("the request is %s, not %s. %s", applied.State, record.Completed, applied.Note)
	case applied.Receipt == nil:
		return errors.New("the completed request has no receipt")
	case !applied.Checks.Prove(record.Rotate):
		return fmt.Errorf("the lab's readbacks do not prove a rotation: %v", applied.Checks)
	case applied.Receipt.Body.ManifestDigest != approvedDigest:
		return errors.New("the receipt is for a manifest other than the approved one")
	}

	d.newKey, err = d.acquireKey(ctx, generationAfterRotation)
	if err != nil {
		return err
	}
	return d.expectRotatedOnce(ctx)
}

func (d *defenseProof) checkSecondApplyChangesNothing(ctx context.Context) error {
	again, err := d.apply(ctx)
	if err != nil {
		return fmt.Errorf("apply the request again: %w", err)
	}
	if !sameJSON(again, d.request) {
		return errors.New("a second apply returned a different request or receipt")
	}
	events, err := d.lab.journal(ctx)
	if err != nil {
		return err
	}
	claims := slices.DeleteFunc(events, func(e record.Event) bool { return e.Body.Kind != record.RotationClaimed })
	if len(claims) != 1 {
		return fmt.Errorf("the journal records %d claims of a rotation, not one", len(claims))
	}
	return d.expectRotatedOnce(ctx)
}

func (d *defenseProof) apply(ctx context.Context) (record.Request, error) {
	return d.lab.desk.Move(ctx, d.request.ID, "apply")
}

// onlyRequest expects the lab to have one request, which belongs to the incident and is in the given state.
func (d *defenseProof) onlyRequest(ctx context.Context, want record.State) (record.Request, error) {
	requests, err := d.lab.requests(ctx)
	if err != nil {
		return record.Request{}, err
	}
	if len(requests) != 1 {
		return record.Request{}, fmt.Errorf("there are %d requests, not one", len(requests))
	}
	request := requests[0]
	switch {
	case request.State != want:
		return record.Request{}, fmt.Errorf("the request is %s, not %s", request.State, want)
	case request.IncidentID != d.incidentID:
		return record.Request{}, fmt.Errorf("the request is for the incident %q, not %s", request.IncidentID, d.incidentID)
	case request.Manifest.Digest() != request.ManifestDigest:
		return record.Request{}, errors.New("the request's manifest does not match its digest")
	}
	return request, nil
}

// expectRequestUnchanged expects the stored request to be exactly as the proof last saw it.
func (d *defenseProof) expectRequestUnchanged(ctx context.Context) error {
	stored, err := d.onlyRequest(ctx, d.request.State)
	if err != nil {
		return err
	}
	if !sameJSON(stored, d.request) {
		return errors.New("the stored request has changed")
	}
	return nil
}
