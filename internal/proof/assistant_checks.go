package proof

import (
	"cmp"
	"context"
	"net/http"
	"slices"

	"github.com/dungeonq/dungeonq/internal/assistant"
	"github.com/dungeonq/dungeonq/internal/auth"
	"github.com/dungeonq/dungeonq/internal/canon"
	"github.com/dungeonq/dungeonq/internal/drive"
	"github.com/dungeonq/dungeonq/internal/evidence"
	"github.com/dungeonq/dungeonq/internal/govern"
	"github.com/dungeonq/dungeonq/internal/record"
	"github.com/dungeonq/dungeonq/internal/scenario"
	"github.com/dungeonq/dungeonq/internal/secret"
	"github.com/dungeonq/dungeonq/internal/web"
)

func (g *governed) status(ctx context.Context) (assistant.Status, error) {
	return tool[assistant.Status](ctx, g, assistant.ToolStatus, struct{}{})
}

func (g *governed) apply(ctx context.Context) (record.Receipt, error) {
	return tool[record.Receipt](ctx, g, assistant.ToolApply, assistant.Ref{RequestID: g.response.RequestID})
}

// assetsAre expects the assets as they began, but for the target if it should be contained by now.
func (g *governed) assetsAre(ctx context.Context, contained bool) error {
	want := slices.Clone(g.start.Assets)
	for i := range want {
		if contained && want[i].ID == g.analysis.Proposal.TargetAssetID {
			want[i].Version, want[i].State = 1, "CONTAINED"
		}
	}
	now, err := g.status(ctx)
	return cmp.Or(err, expect(slices.Equal(now.Assets, want), "the assets are %v, not %v", now.Assets, want))
}

func (g *governed) doors(ctx context.Context) error {
	_, errStranger := g.lab.owner.Requests(ctx)
	errToken := g.connect(ctx, "wrong")
	if err := cmp.Or(refused("a request before signing in", errStranger, auth.ErrSignIn), refused("a wrong token", errToken, web.ErrToken),
		g.lab.signIn(ctx), g.connect(ctx, g.lab.MCP.Token)); err != nil {
		return err
	}
	elsewhere := g.lab.owner.Client
	elsewhere.HTTP = web.WithHeader(elsewhere.HTTP, "Origin", "https://elsewhere.invalid")
	names, errNames := g.agent.ToolNames(ctx)
	var err error
	g.start, err = g.status(ctx)
	return cmp.Or(errNames, err,
		refused("a request from another origin", elsewhere.Do(ctx, http.MethodPost, "/logout", nil, nil), web.ErrCrossSite),
		expect(slices.Equal(names, []string{
			"dungeonq_effect_apply", "dungeonq_evidence_export", "dungeonq_receipt_verify",
			"dungeonq_response_request", "dungeonq_simulate", "dungeonq_status",
		}), "the tools are %q", names),
		expect(len(g.start.Observations) == 1 && len(g.start.Responses) == 0 &&
			!slices.ContainsFunc(g.start.Assets, func(a assistant.Asset) bool { return a.Version != 0 || a.State != "ACTIVE" }),
			"a new lab has %d observations, %d responses and the assets %v",
			len(g.start.Observations), len(g.start.Responses), g.start.Assets))
}

func (g *governed) analysed(ctx context.Context) error {
	r, err := tool[scenario.Result](ctx, g, assistant.ToolSimulate, assistant.Upload{ScenarioPack: canon.JSON(g.analysis.Scenario)})
	return cmp.Or(err, expect(same(r, g.analysis), "the lab's analysis is not the engine's"),
		expect(r.AssertionsPassed, "%q", r.AssertionFailures))
}

func (g *governed) request(ctx context.Context) (err error) {
	o := g.start.Observations[0]
	g.response, err = tool[record.Response](ctx, g, assistant.ToolRequest,
		assistant.Ask{RequestID: "proof", EventID: o.ID, AssetID: o.Asset})
	return err
}

func (g *governed) rejected(ctx context.Context) error {
	refusal := g.request(ctx)
	_, errDesk := drive.Post[record.Request](ctx, g.lab.owner.Client, "/requests", govern.Proposal{Target: g.start.Observations[0].Asset})
	requests, err := g.lab.owner.Requests(ctx)
	want := &record.Refusal{Code: evidence.RejectionCodes[g.outcome]}
	if err := cmp.Or(err, refused("the agent's request", refusal, want), refused("the Owner's request", errDesk, want),
		expect(len(requests) == 0, "a refused request was stored"), g.assetsAre(ctx, false)); err != nil {
		return err
	}
	return g.write(evidence.RejectionFile, web.Public(refusal))
}

func (g *governed) unapproved(ctx context.Context) error {
	if err := g.request(ctx); err != nil {
		return err
	}
	_, errApply := g.apply(ctx)
	asAgent, err := drive.NewOwner(g.lab.Owner)
	if err != nil {
		return err
	}
	asAgent.Token = secret.New(g.lab.MCP.Token)
	g.lab.through(asAgent.HTTP)
	_, errApprove := asAgent.Approve(ctx, g.response.RequestID,
		drive.Credentials{Password: g.lab.MCP.Token, ManifestDigest: g.response.ManifestDigest})
	return cmp.Or(refused("an unapproved apply", errApply, govern.ErrUnapproved),
		unauthenticated("an approval with the agent's token", errApprove), g.assetsAre(ctx, false))
}

func (g *governed) approved(ctx context.Context) (err error) {
	approve := func(password, digest string) error {
		_, err := g.lab.owner.Approve(ctx, g.response.RequestID, drive.Credentials{Password: password, ManifestDigest: digest})
		return err
	}
	digest := g.response.Draft.Digest()
	if err := cmp.Or(
		refused("a wrong digest", approve(g.lab.password, canon.Sum(nil)), govern.ErrChanged),
		refused("a wrong password", approve("wrong", digest), auth.ErrFailed),
		approve(g.lab.password, digest), g.assetsAre(ctx, false),
	); err != nil {
		return err
	}
	g.receipt, err = g.apply(ctx)
	return cmp.Or(err, expect(g.receipt.Body.ManifestDigest == digest && g.receipt.Body.Checks.Prove(record.Isolate),
		"the receipt does not prove this manifest"),
		g.assetsAre(ctx, true))
}

// signed uses the key that the lab gave before there was anything to sign.
func (g *governed) signed(ctx context.Context) error {
	key, errKey := record.ParseKey([]byte(g.start.VerificationKey.PublicKey))
	exported, err := tool[record.AssistantEvidence](ctx, g, assistant.ToolExport, assistant.Ref{RequestID: g.response.RequestID})
	if err := cmp.Or(errKey, err, expect(same(exported.Response.Receipt, g.receipt), "the export holds another receipt")); err != nil {
		return err
	}
	altered, tampered := g.receipt, exported
	altered.Body.CompletedAt++
	tampered.Response.Receipt = &altered
	genuine, errGenuine := tool[assistant.Verdict](ctx, g, assistant.ToolVerify, assistant.Presented{Receipt: canon.JSON(g.receipt)})
	forged, errForged := tool[assistant.Verdict](ctx, g, assistant.ToolVerify, assistant.Presented{Receipt: canon.JSON(altered)})
	if err := cmp.Or(errGenuine, errForged,
		expect(genuine.Valid && g.receipt.Verify(key), "the receipt does not verify"),
		expect(!forged.Valid && !altered.Verify(key), "an altered receipt verifies"),
	); err != nil {
		return err
	}
	return cmp.Or(g.write(evidence.ExportedFile, exported), g.write(evidence.TamperedFile, tampered), g.writeKey())
}

func (g *governed) replayed(ctx context.Context) error {
	again, err := g.apply(ctx)
	return cmp.Or(err, expect(same(again, g.receipt), "applying again gave another receipt"), g.assetsAre(ctx, true))
}

func (g *governed) restarted(ctx context.Context) error {
	token := g.lab.MCP.Token
	g.hangUp()
	g.lab.kill()
	if err := g.lab.start(ctx); err != nil {
		return err
	}
	if err := cmp.Or(g.lab.signIn(ctx), g.connect(ctx, token)); err != nil {
		return err
	}
	requests, err := g.lab.owner.Requests(ctx)
	return cmp.Or(err, expect(len(requests) == 1 && same(requests[0].Receipt, g.receipt), "the desk lost the receipt"), g.replayed(ctx))
}
