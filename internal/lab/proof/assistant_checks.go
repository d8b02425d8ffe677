package proof

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/dungeonq/dungeonq/internal/audit/record"
	"github.com/dungeonq/dungeonq/internal/base/canon"
	"github.com/dungeonq/dungeonq/internal/base/web"
	"github.com/dungeonq/dungeonq/internal/desk/auth"
	"github.com/dungeonq/dungeonq/internal/lab/drive"
	"github.com/dungeonq/dungeonq/internal/lab/evidence"
	"github.com/dungeonq/dungeonq/internal/lab/scenario"
	"github.com/dungeonq/dungeonq/internal/lab/simulate"
	"github.com/dungeonq/dungeonq/internal/respond/approval"
	"github.com/dungeonq/dungeonq/internal/respond/assistant"
)

// This file holds the checks that follow a request from the scenario's analysis to its receipt.

func (a *assistantProof) checkAnalysis(ctx context.Context) error {
	input := simulate.Input{ScenarioPack: canon.JSON(a.analysis.Scenario)}
	analysis, err := callTool[scenario.Result](ctx, a.agent, simulate.ToolName, input)
	if err != nil {
		return err
	}
	if !sameJSON(analysis, a.analysis) {
		return errors.New("the lab's analysis differs from the one that the proof computed")
	}
	if !analysis.AssertionsPassed {
		return fmt.Errorf("the pack's own expectations do not hold: %s", strings.Join(analysis.AssertionFailures, " "))
	}
	return nil
}

// checkRequestIsRefused is for a scenario whose effect may not be carried out. Neither the agent nor the Owner can request it.
func (a *assistantProof) checkRequestIsRefused(ctx context.Context) error {
	wantCode := evidence.RejectionCodes[a.outcome]
	_, agentErr := a.requestContainment(ctx)
	if err := expectRefusal("the agent's request", agentErr, wantCode); err != nil {
		return err
	}
	proposal := approval.Proposal{Target: a.initial.Observations[0].Asset}
	_, ownerErr := drive.Post[record.Request](ctx, a.lab.desk.Client, "/requests", proposal)
	if err := expectRefusal("the Owner's request", ownerErr, wantCode); err != nil {
		return err
	}

	requests, err := a.lab.requests(ctx)
	if err != nil {
		return err
	}
	if len(requests) > 0 {
		return errors.New("a refused request was stored")
	}
	if err := a.expectNothingContained(ctx); err != nil {
		return err
	}
	return a.writeJSON(evidence.RejectionFile, web.PublicError(agentErr))
}

// checkAgentCannotActAlone expects that the agent can make a request, but can neither apply it unapproved nor approve it.
func (a *assistantProof) checkAgentCannotActAlone(ctx context.Context) error {
	response, err := a.requestContainment(ctx)
	if err != nil {
		return err
	}
	a.response = response

	_, err = a.apply(ctx)
	if err := expectRefusal("an apply without approval", err, approval.ErrUnapproved.Code); err != nil {
		return err
	}
	err = approve(ctx, a.lab.deskWithMCPToken(), response.RequestID, a.lab.MCP.Token, response.ManifestDigest)
	if err := expectUnauthenticated("an approval with the agent's token", err); err != nil {
		return err
	}
	return a.expectNothingContained(ctx)
}

func (a *assistantProof) checkApprovedEffectIsCarriedOut(ctx context.Context) error {
	requestID := a.response.RequestID
	digest := a.response.Draft.Digest() // computed from the manifest, not taken from the lab
	err := approve(ctx, a.lab.desk, requestID, a.lab.password, canon.Sum(nil))
	if err := expectRefusal("an approval of another digest", err, approval.ErrManifestChanged.Code); err != nil {
		return err
	}
	err = approve(ctx, a.lab.desk, requestID, "wrong", digest)
	if err := expectRefusal("an approval with a wrong password", err, auth.ErrFailed.Code); err != nil {
		return err
	}

	if err := approve(ctx, a.lab.desk, requestID, a.lab.password, digest); err != nil {
		return fmt.Errorf("approve the request: %w", err)
	}
	// An approval permits the effect, but must not carry it out.
	if err := a.expectNothingContained(ctx); err != nil {
		return err
	}

	a.receipt, err = a.apply(ctx)
	if err != nil {
		return err
	}
	if a.receipt.Body.ManifestDigest != digest {
		return errors.New("the receipt is for a manifest other than the approved one")
	}
	if !a.receipt.Body.Checks.Prove(record.Isolate) {
		return fmt.Errorf("the receipt's readbacks do not prove a containment: %v", a.receipt.Body.Checks)
	}
	return a.expectOnlyTargetContained(ctx)
}

// checkReceiptIsSigned expects the receipt to verify, and an altered copy not to. It
// writes both, with the public key, so that a reader of the proof can try the same.
func (a *assistantProof) checkReceiptIsSigned(ctx context.Context) error {
	input := assistant.IDInput{RequestID: a.response.RequestID}
	exported, err := callTool[record.AssistantEvidence](ctx, a.agent, assistant.ToolExport, input)
	if err != nil {
		return err
	}
	if !sameJSON(exported.Response.Receipt, a.receipt) {
		return errors.New("the export holds a different receipt")
	}

	if err := a.expectSignatureValid(ctx, "the receipt", a.receipt, true); err != nil {
		return err
	}
	altered := a.receipt
	altered.Body.CompletedAt++
	if err := a.expectSignatureValid(ctx, "an altered receipt", altered, false); err != nil {
		return err
	}

	if err := a.writeJSON(evidence.ExportedFile, exported); err != nil {
		return err
	}
	tampered := exported
	tampered.Response.Receipt = &altered
	if err := a.writeJSON(evidence.TamperedFile, tampered); err != nil {
		return err
	}
	return a.writeFile(evidence.KeyFile, []byte(a.initial.VerificationKey.PublicKey))
}

// expectSignatureValid has a receipt verified twice, by the lab's tool and by the
// proof itself. The proof uses the key that the lab gave before it had anything to sign.
func (a *assistantProof) expectSignatureValid(ctx context.Context, what string, receipt record.Receipt, want bool) error {
	key, err := record.ParseKey([]byte(a.initial.VerificationKey.PublicKey))
	if err != nil {
		return fmt.Errorf("parse the lab's public key: %w", err)
	}
	if valid := receipt.Verify(key); valid != want {
		return fmt.Errorf("verifying %s with the lab's key gave %t, not %t", what, valid, want)
	}
	result, err := callTool[assistant.VerifyResult](ctx, a.agent, assistant.ToolVerify, assistant.VerifyInput{Receipt: canon.JSON(receipt)})
	if err != nil {
		return err
	}
	if result.Valid != want {
		return fmt.Errorf("verifying %s with the lab's tool gave %t, not %t", what, result.Valid, want)
	}
	return nil
}

func (a *assistantProof) checkSecondApplyChangesNothing(ctx context.Context) error {
	again, err := a.apply(ctx)
	if err != nil {
		return err
	}
	if !sameJSON(again, a.receipt) {
		return errors.New("a second apply returned a different receipt")
	}
	return a.expectOnlyTargetContained(ctx)
}

// checkReceiptSurvivesACrash kills the lab and starts it again. The old password and token must still work.
func (a *assistantProof) checkReceiptSurvivesACrash(ctx context.Context) error {
	tokenBefore := a.lab.MCP.Token
	a.disconnect()
	if err := a.lab.crashAndRestart(ctx); err != nil {
		return err
	}
	if err := a.connect(ctx, tokenBefore); err != nil {
		return err
	}
	requests, err := a.lab.requests(ctx)
	if err != nil {
		return err
	}
	if len(requests) != 1 || !sameJSON(requests[0].Receipt, a.receipt) {
		return errors.New("after the restart, the desk does not show the one request with its receipt")
	}
	return a.checkSecondApplyChangesNothing(ctx)
}
