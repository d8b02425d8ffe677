package scenario

import (
	"slices"
	"strings"

	"github.com/dungeonq/dungeonq/internal/base/canon"
)

// An Invariant is a safety property of a pack and its result, and whether it holds.
type Invariant struct {
	ID     string `json:"id"`
	Passed bool   `json:"passed"`
	Detail string `json:"detail"`
}

// checkInvariants tests the six invariants that analysis can decide. Each is
// computed from the finished result, so a bug in the engine would make it fail.
// The format's other four (005, 006, 009 and 010) are about a running system.
func (r *Result) checkInvariants() []Invariant {
	return []Invariant{
		{"DQ-INV-001", r.idsAreSynthetic(), "Every id is synthetic."},
		{"DQ-INV-002", r.failuresOnlyRemoveCapabilities(), "Failures only remove capabilities."},
		{"DQ-INV-003", r.Proposal.ApprovalRequired, "The effect waits for a person's approval."},
		{"DQ-INV-004", r.proposalMatchesPack(), "The proposal's digest binds it to this pack."},
		{"DQ-INV-007", r.productionResponseHasEdgeContext(), "There is no production response without edge context."},
		{"DQ-INV-008", r.releaseIsJustified(), "A new context is released only for a revoked one, after trusted reauthentication."},
	}
}

func (r *Result) idsAreSynthetic() bool {
	pack := r.Scenario
	ids := []string{
		pack.ScenarioID, pack.Subject.ID, pack.Environment.TenantID, pack.Policy.PolicyID,
		r.Proposal.ScenarioID, r.Proposal.TargetAssetID,
	}
	for _, asset := range pack.Environment.Assets {
		ids = append(ids, asset.ID)
	}
	for _, signal := range pack.Signals {
		ids = append(ids, signal.ID, signal.SourceID, signal.IndependenceGroup, signal.SubjectID)
	}
	for _, id := range ids {
		if !strings.HasPrefix(id, "syn-") {
			return false
		}
	}
	return true
}

func (r *Result) failuresOnlyRemoveCapabilities() bool {
	for _, capability := range r.Constraints.AllowedCapabilities {
		if !slices.Contains(allCapabilities, capability) || isRemoved(capability, r.Scenario.Failures) {
			return false
		}
	}
	return true
}

func (r *Result) proposalMatchesPack() bool {
	return r.Proposal.Digest == r.Proposal.computeDigest(canon.Digest(r.Scenario))
}

func (r *Result) productionResponseHasEdgeContext() bool {
	return !r.Constraints.allows(capabilityProductionResponse) || !r.Scenario.lacksEdgeContext()
}

func (r *Result) releaseIsJustified() bool {
	if r.Proposal.EffectType != effectReleaseNewContext {
		return true
	}
	reauthenticated := slices.ContainsFunc(r.Scenario.Signals, func(signal Signal) bool {
		return signal.Kind == "FRESH_REAUTH" && sourceTrust[signal.SourceClass] > 0
	})
	return reauthenticated && r.Proposal.ExpectedBeforeState == "CONTEXT_REVOKED"
}
