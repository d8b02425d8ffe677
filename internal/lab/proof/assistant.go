package proof

import (
	"context"
	"fmt"
	"slices"

	"github.com/dungeonq/dungeonq/internal/audit/record"
	"github.com/dungeonq/dungeonq/internal/base/canon"
	"github.com/dungeonq/dungeonq/internal/base/mcpclient"
	"github.com/dungeonq/dungeonq/internal/lab/asset"
	"github.com/dungeonq/dungeonq/internal/lab/evidence"
	"github.com/dungeonq/dungeonq/internal/lab/scenario"
	"github.com/dungeonq/dungeonq/internal/respond/assistant"
)

// outcomeFailed is the outcome in the report of a proof that did not pass.
const outcomeFailed = "FAILED"

// An assistantProof plays both the assistant (the agent) and the Owner.
type assistantProof struct {
	*run
	analysis *scenario.Result // computed in this process, to compare with the lab's
	outcome  string           // what the scenario should lead to
	agent    *mcpclient.Client

	// These are what earlier checks saw, for later ones to compare with.
	initial  assistant.Status // the lab's status before any request
	response record.Response
	receipt  record.Receipt
}

// Assistant proves the assistant lab on a scenario, and writes the evidence to
// opts.Out. If the error is [ErrFailed], the report is returned too.
func Assistant(ctx context.Context, opts Options, analysis *scenario.Result) (evidence.AssistantProof, error) {
	var report evidence.AssistantProof
	err := withLab(ctx, opts, []string{"assistant", "--scenario", "-"}, canon.JSON(analysis.Scenario), func(r *run) error {
		a := &assistantProof{run: r, analysis: analysis, outcome: expectedOutcome(analysis.Proposal)}
		defer a.disconnect()
		if err := r.runChecks(ctx, evidence.AssistantChecks(a.outcome), a.allChecks()); err != nil {
			return err
		}
		report = a.report()
		if err := r.writeJSON(evidence.AssistantReportFile, report); err != nil {
			return err
		}
		return r.verdict()
	})
	return report, err
}

// expectedOutcome says whether the lab should carry a proposal out, or else why it should
// refuse. It restates the rule in package asset, because the proof is there to test that rule.
func expectedOutcome(p scenario.Proposal) string {
	if !p.ExecutableAfterApproval {
		return evidence.PolicyBlocked
	}
	if p.EffectType != string(record.Isolate) || p.Scope != 1 || p.ExpectedBeforeState != "AVAILABLE" {
		return evidence.MappingRejected
	}
	return evidence.EffectVerified
}

// allChecks returns a function for each of [evidence.AssistantChecks], in the same order.
func (a *assistantProof) allChecks() []checkFunc {
	if a.outcome != evidence.EffectVerified {
		return []checkFunc{a.checkAccessAndInitialState, a.checkAnalysis, a.checkRequestIsRefused}
	}
	return []checkFunc{
		a.checkAccessAndInitialState,
		a.checkAnalysis,
		a.checkAgentCannotActAlone,
		a.checkApprovedEffectIsCarriedOut,
		a.checkReceiptIsSigned,
		a.checkSecondApplyChangesNothing,
		a.checkReceiptSurvivesACrash,
	}
}

func (a *assistantProof) report() evidence.AssistantProof {
	report := evidence.AssistantProof{
		SchemaVersion:  evidence.AssistantProofVersion,
		Profile:        record.Synthetic,
		Passed:         a.failure == "",
		Outcome:        a.outcome,
		Failure:        a.failure,
		InputDigest:    a.analysis.InputDigest,
		DecisionDigest: a.analysis.DecisionDigest(),
		ProposalDigest: a.analysis.Proposal.Digest,
	}
	if !report.Passed {
		report.Outcome = outcomeFailed
	}
	for _, c := range a.checks {
		report.Checks = append(report.Checks, evidence.NamedCheck{Name: c.ID, Passed: c.Passed})
	}
	return report
}

// connect signs the Owner in, and connects the agent with the given token.
func (a *assistantProof) connect(ctx context.Context, token string) error {
	if err := a.lab.signIn(ctx); err != nil {
		return err
	}
	agent, err := a.lab.connectMCP(ctx, token)
	if err != nil {
		return err
	}
	a.agent = agent
	return nil
}

func (a *assistantProof) disconnect() {
	if a.agent != nil {
		a.agent.Close()
	}
}

// callTool calls one of the assistant's tools, and returns the result from inside its reply.
func callTool[T any](ctx context.Context, agent *mcpclient.Client, name string, input any) (T, error) {
	var reply assistant.Reply[T]
	if err := agent.Call(ctx, name, input, &reply); err != nil {
		return reply.Result, fmt.Errorf("call %s: %w", name, err)
	}
	return reply.Result, nil
}

func (a *assistantProof) status(ctx context.Context) (assistant.Status, error) {
	return callTool[assistant.Status](ctx, a.agent, assistant.ToolStatus, struct{}{})
}

// requestContainment asks, as the agent, to contain the asset of the lab's one observation.
func (a *assistantProof) requestContainment(ctx context.Context) (record.Response, error) {
	observation := a.initial.Observations[0]
	input := assistant.RequestInput{RequestID: "proof", EventID: observation.ID, AssetID: observation.Asset}
	return callTool[record.Response](ctx, a.agent, assistant.ToolRequest, input)
}

func (a *assistantProof) apply(ctx context.Context) (record.Receipt, error) {
	return callTool[record.Receipt](ctx, a.agent, assistant.ToolApply, assistant.IDInput{RequestID: a.response.RequestID})
}

func (a *assistantProof) expectNothingContained(ctx context.Context) error {
	return a.expectAssets(ctx, a.initial.Assets)
}

// expectOnlyTargetContained expects the scenario's target to have been contained exactly once, and no other asset to have changed.
func (a *assistantProof) expectOnlyTargetContained(ctx context.Context) error {
	want := slices.Clone(a.initial.Assets)
	for i := range want {
		if want[i].ID == a.analysis.Proposal.TargetAssetID {
			want[i].Version = 1
			want[i].State = asset.Contained
		}
	}
	return a.expectAssets(ctx, want)
}

func (a *assistantProof) expectAssets(ctx context.Context, want []assistant.Asset) error {
	status, err := a.status(ctx)
	if err != nil {
		return err
	}
	if !slices.Equal(status.Assets, want) {
		return fmt.Errorf("the assets are %v, not %v", status.Assets, want)
	}
	return nil
}
