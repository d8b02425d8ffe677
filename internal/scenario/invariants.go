package scenario

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dungeonq/dungeonq/internal/canon"
)

// An Invariant is a property computed from a pack and its result.
type Invariant struct {
	ID     string `json:"id"`
	Passed bool   `json:"passed"`
	Detail string `json:"detail"`
}

// An Assertion compares the result with what the pack expected: a route, or a boolean.
type Assertion struct {
	Field    string `json:"field"`
	Expected any    `json:"expected"`
	Actual   any    `json:"actual"`
	Passed   bool   `json:"passed"`
}

// invariants looks at the result as it stands, so a wrong one fails them.
func (r *Result) invariants() []Invariant {
	p, allowed := r.Scenario, r.Constraints.AllowedCapabilities
	ids := []string{p.ScenarioID, p.Subject.ID, p.Environment.TenantID, p.Policy.PolicyID, r.Proposal.ScenarioID, r.Proposal.TargetAssetID}
	for _, a := range p.Environment.Assets {
		ids = append(ids, a.ID)
	}
	reauthenticated := false
	for _, s := range p.Signals {
		ids = append(ids, s.ID, s.SourceID, s.IndependenceGroup, s.SubjectID)
		reauthenticated = reauthenticated || s.Kind == "FRESH_REAUTH" && trust[s.SourceClass] > 0
	}
	gained := slices.ContainsFunc(allowed, func(c string) bool {
		return !slices.Contains(capabilities, c) ||
			slices.ContainsFunc(p.Failures, func(f string) bool { return slices.Contains(removes[f], c) })
	})
	return []Invariant{
		{"DQ-INV-001", !slices.ContainsFunc(ids, func(id string) bool { return !strings.HasPrefix(id, "syn-") }), "Every id is synthetic."},
		{"DQ-INV-002", !gained, "Failures only remove capabilities."},
		{"DQ-INV-003", r.Proposal.ApprovalRequired, "The effect waits for a person's approval."},
		{"DQ-INV-004", r.Proposal.Digest == r.Proposal.digest(canon.Digest(p)), "The proposal's digest binds it to this pack."},
		{
			"DQ-INV-007", !slices.Contains(p.Failures, noEdgeContext) || !slices.Contains(allowed, productionResponse),
			"There is no production response without edge context.",
		},
		{
			"DQ-INV-008", r.Proposal.EffectType != releaseEffect || reauthenticated && r.Proposal.ExpectedBeforeState == "CONTEXT_REVOKED",
			"A new context is released only for a revoked one, after trusted reauthentication.",
		},
	}
}

func (r *Result) assert() {
	expected := r.Scenario.Expected
	for _, a := range []Assertion{
		{Field: "route", Expected: expected.Route, Actual: r.Decision.Route},
		{Field: "approvalRequired", Expected: expected.ApprovalRequired, Actual: r.Proposal.ApprovalRequired},
		{Field: "effectExecutable", Expected: expected.EffectExecutable, Actual: r.Proposal.ExecutableAfterApproval},
	} {
		a.Passed = a.Expected == a.Actual
		if !a.Passed {
			r.AssertionFailures = append(r.AssertionFailures,
				fmt.Sprintf("%s is %v, and the pack expects %v.", a.Field, a.Actual, a.Expected))
		}
		r.AssertionResults = append(r.AssertionResults, a)
	}
	for _, id := range expected.RequiredInvariantIDs {
		if i := slices.IndexFunc(r.InvariantResults, func(i Invariant) bool { return i.ID == id }); i < 0 {
			r.AssertionFailures = append(r.AssertionFailures, id+" cannot be decided by analysis. Remove it from requiredInvariantIds.")
		} else if !r.InvariantResults[i].Passed {
			r.AssertionFailures = append(r.AssertionFailures, id+" does not hold: "+r.InvariantResults[i].Detail)
		}
	}
	r.AssertionsPassed = len(r.AssertionFailures) == 0
}
