package proof

import (
	"cmp"
	"context"
	"path/filepath"

	"github.com/dungeonq/dungeonq/internal/assistant"
	"github.com/dungeonq/dungeonq/internal/canon"
	"github.com/dungeonq/dungeonq/internal/disk"
	"github.com/dungeonq/dungeonq/internal/evidence"
	"github.com/dungeonq/dungeonq/internal/mcpclient"
	"github.com/dungeonq/dungeonq/internal/record"
	"github.com/dungeonq/dungeonq/internal/scenario"
	"github.com/dungeonq/dungeonq/internal/secret"
	"github.com/dungeonq/dungeonq/internal/web"
)

// governed is the script of the assistant proof, which plays both the agent and the Owner.
type governed struct {
	*run
	analysis *scenario.Result // made here, to compare with the lab's
	outcome  string
	agent    *mcpclient.Client

	start    assistant.Status
	response record.Response
	receipt  record.Receipt
}

// outcomeOf is what a scenario should come to.
func outcomeOf(r *scenario.Result) string {
	switch p := r.Proposal; {
	case !p.ExecutableAfterApproval:
		return evidence.PolicyBlocked
	case p.EffectType != string(record.Isolate) || p.Scope != 1 || p.ExpectedBeforeState != "AVAILABLE":
		return evidence.MappingRejected
	}
	return evidence.EffectVerified
}

// Assistant proves the assistant lab on a scenario. With [ErrFailed] it returns the report that says so.
func Assistant(ctx context.Context, o Options, analysis *scenario.Result) (p evidence.AssistantProof, err error) {
	o.input = canon.JSON(analysis.Scenario)
	err = perform(ctx, o, []string{"assistant", "--scenario", "-"}, func(r *run) error {
		g := &governed{run: r, analysis: analysis, outcome: outcomeOf(analysis)}
		defer g.hangUp()
		steps := []step{g.doors, g.analysed, g.rejected}
		if g.outcome == evidence.EffectVerified {
			steps = []step{g.doors, g.analysed, g.unapproved, g.approved, g.signed, g.replayed, g.restarted}
		}
		if err := r.check(ctx, evidence.AssistantChecks(g.outcome), steps); err != nil {
			return err
		}
		p = evidence.AssistantProof{
			SchemaVersion: evidence.AssistantProofVersion, Profile: record.Synthetic,
			Passed: r.Failure == "", Outcome: g.outcome, Failure: r.Failure,
			InputDigest: analysis.InputDigest, DecisionDigest: analysis.DecisionDigest(), ProposalDigest: analysis.Proposal.Digest,
		}
		for _, c := range r.Checks {
			p.Checks = append(p.Checks, evidence.NamedCheck{Name: c.ID, Passed: c.Passed})
		}
		if p.Passed {
			return r.write(evidence.AssistantReportFile, p)
		}
		p.Outcome = "FAILED"
		return cmp.Or(r.write(evidence.AssistantReportFile, p), error(ErrFailed.Saying("%s", r.Failure)))
	})
	return p, err
}

func (g *governed) connect(ctx context.Context, token string) (err error) {
	g.agent, err = mcpclient.Connect(ctx, mcpclient.Options{
		URL: g.lab.MCP.URL, Token: secret.New(token), Name: "dungeonq-proof", HTTP: g.lab.through(web.Outbound(nil)),
	})
	return err
}

func (g *governed) hangUp() {
	if g.agent != nil {
		g.agent.Close()
	}
}

func tool[T any](ctx context.Context, g *governed, name string, in any) (T, error) {
	var reply assistant.Reply[T]
	err := g.agent.Call(ctx, name, in, &reply)
	return reply.Result, err
}

func (g *governed) writeKey() error {
	return disk.Write(filepath.Join(g.Out, evidence.KeyFile), []byte(g.start.VerificationKey.PublicKey))
}
