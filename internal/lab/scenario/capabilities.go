package scenario

import "slices"

// The capabilities that a failure can remove.
const (
	capabilityApplyEffect        = "APPLY_EFFECT"
	capabilityProductionResponse = "PRODUCTION_RESPONSE"
	capabilityRequestApproval    = "REQUEST_APPROVAL"
	capabilitySimulateEffect     = "SIMULATE_EFFECT"
)

// failureNoEdgeContext means that the policy enforcement point (PEP) at the edge knows nothing of the subject.
const failureNoEdgeContext = "PEP_CONTEXT_MISSING"

// allCapabilities is in alphabetical order, which is the order that a result lists them in.
var allCapabilities = []string{
	capabilityApplyEffect,
	"EXPORT_EVIDENCE",
	capabilityProductionResponse,
	capabilityRequestApproval,
	capabilitySimulateEffect,
	"VIEW_EVIDENCE",
}

// removedByFailure lists every failure that a pack can name, with the capabilities that it removes.
var removedByFailure = map[string][]string{
	"CAMPAIGN_STORE_UNAVAILABLE":     {capabilitySimulateEffect},
	"EVIDENCE_AUTHORITY_UNAVAILABLE": {capabilityApplyEffect, capabilityRequestApproval, capabilitySimulateEffect},
	"BUDGET_EXHAUSTED":               {capabilityApplyEffect, capabilitySimulateEffect},
	"APPROVAL_UNAVAILABLE":           {capabilityApplyEffect, capabilityRequestApproval},
	"ROUTE_INDEX_STALE":              {capabilityProductionResponse},
	failureNoEdgeContext:             {capabilityProductionResponse},
	"STATION_DECOMMISSION_PENDING":   {capabilityApplyEffect},
}

// Constraints say which capabilities remain, given the components that the pack says have failed.
type Constraints struct {
	Failures            []string `json:"failures"`
	AllowedCapabilities []string `json:"allowedCapabilities"`
	BlockedCapabilities []string `json:"blockedCapabilities"`
}

func constraintsAfter(failures []string) Constraints {
	c := Constraints{Failures: slices.Sorted(slices.Values(failures))}
	for _, capability := range allCapabilities {
		if isRemoved(capability, failures) {
			c.BlockedCapabilities = append(c.BlockedCapabilities, capability)
		} else {
			c.AllowedCapabilities = append(c.AllowedCapabilities, capability)
		}
	}
	return c
}

func isRemoved(capability string, failures []string) bool {
	return slices.ContainsFunc(failures, func(failure string) bool {
		return slices.Contains(removedByFailure[failure], capability)
	})
}

func (c Constraints) allows(capability string) bool {
	return slices.Contains(c.AllowedCapabilities, capability)
}

func (p *Pack) lacksEdgeContext() bool { return slices.Contains(p.Failures, failureNoEdgeContext) }
