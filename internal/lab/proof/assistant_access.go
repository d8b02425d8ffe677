package proof

import (
	"context"
	"fmt"
	"net/http"
	"slices"

	"github.com/dungeonq/dungeonq/internal/base/web"
	"github.com/dungeonq/dungeonq/internal/desk/auth"
	"github.com/dungeonq/dungeonq/internal/lab/asset"
)

// assistantTools is in alphabetical order. The names are spelled out, so that a new
// tool, such as one that approves, fails the proof until someone adds it here.
var assistantTools = []string{
	"dungeonq_effect_apply",
	"dungeonq_evidence_export",
	"dungeonq_receipt_verify",
	"dungeonq_response_request",
	"dungeonq_simulate",
	"dungeonq_status",
}

// checkAccessAndInitialState expects the lab to let in only the Owner and the agent,
// to offer the agent only its six tools, and to start with nothing requested or contained.
func (a *assistantProof) checkAccessAndInitialState(ctx context.Context) error {
	if err := a.expectStrangersRefused(ctx); err != nil {
		return err
	}
	if err := a.connect(ctx, a.lab.MCP.Token); err != nil {
		return err
	}
	if err := a.expectCrossSiteRequestRefused(ctx); err != nil {
		return err
	}

	listed, err := a.agent.ToolNames(ctx)
	if err != nil {
		return fmt.Errorf("list the agent's tools: %w", err)
	}
	if !slices.Equal(listed, assistantTools) {
		return fmt.Errorf("the tools are %q, not %q", listed, assistantTools)
	}

	a.initial, err = a.status(ctx)
	if err != nil {
		return err
	}
	if len(a.initial.Observations) != 1 || len(a.initial.Responses) != 0 {
		return fmt.Errorf("a new lab has %d observations and %d responses, not one and none",
			len(a.initial.Observations), len(a.initial.Responses))
	}
	for _, initial := range a.initial.Assets {
		if initial.Version != 0 || initial.State != asset.Active {
			return fmt.Errorf("in a new lab, %s is already %s at version %d", initial.ID, initial.State, initial.Version)
		}
	}
	return nil
}

// expectStrangersRefused must run before the Owner signs in.
func (a *assistantProof) expectStrangersRefused(ctx context.Context) error {
	_, err := a.lab.desk.Requests(ctx)
	if err := expectRefusal("a request before signing in", err, auth.ErrSignIn.Code); err != nil {
		return err
	}
	stranger, err := a.lab.connectMCP(ctx, "wrong")
	if err == nil {
		stranger.Close()
	}
	return expectRefusal("a wrong token", err, web.ErrToken.Code)
}

// expectCrossSiteRequestRefused sends the Owner's own cookie, as a browser would for a page on another site.
func (a *assistantProof) expectCrossSiteRequestRefused(ctx context.Context) error {
	otherSite := a.lab.desk.Client
	otherSite.HTTP = web.WithHeader(otherSite.HTTP, "Origin", "https://elsewhere.invalid")
	err := otherSite.Do(ctx, http.MethodPost, "/logout", nil, nil)
	return expectRefusal("a request from another site", err, web.ErrCrossSite.Code)
}
