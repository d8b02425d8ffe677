// Package scenario validates scenario packs and decides what each calls for.
// It is pure: the same pack gives the same result and digests everywhere.
package scenario

// The format of a pack, and its limit.
const (
	Version  = "dungeonq.scenario/v1"
	MaxBytes = 131_072
)

// A Pack is a synthetic incident: what was seen, the policy, and the effect that is asked for.
type Pack struct {
	SchemaVersion  string `json:"schemaVersion"`
	Classification string `json:"classification"`
	ScenarioID     string `json:"scenarioId"`
	Title          string `json:"title"`
	Summary        string `json:"summary"`
	Seed           string `json:"seed"`
	Subject        struct {
		ID   string `json:"id"`
		Type string `json:"type"`
	} `json:"subject"`
	Environment struct {
		TenantID string  `json:"tenantId"`
		Assets   []Asset `json:"assets"`
	} `json:"environment"`
	Policy struct {
		PolicyID                string   `json:"policyId"`
		DeceptionThreshold      int      `json:"deceptionThreshold"`
		QuarantineThreshold     int      `json:"quarantineThreshold"`
		DenyThreshold           int      `json:"denyThreshold"`
		MaxAutomatedScope       int      `json:"maxAutomatedScope"`
		BudgetUnits             int      `json:"budgetUnits"`
		ApprovalRequiredEffects []string `json:"approvalRequiredEffects"`
	} `json:"policy"`
	Signals         []Signal `json:"signals"`
	Failures        []string `json:"failures"`
	RequestedEffect struct {
		Type          string `json:"type"`
		TargetAssetID string `json:"targetAssetId"`
		Scope         int    `json:"scope"`
		CostUnits     int    `json:"costUnits"`
	} `json:"requestedEffect"`
	Expected struct {
		Route                string   `json:"route"`
		ApprovalRequired     bool     `json:"approvalRequired"`
		EffectExecutable     bool     `json:"effectExecutable"`
		RequiredInvariantIDs []string `json:"requiredInvariantIds"`
	} `json:"expected"`
}

// An Asset is something that an effect could touch.
type Asset struct {
	ID           string `json:"id"`
	Kind         string `json:"kind"`
	Criticality  string `json:"criticality"`
	InitialState string `json:"initialState"`
}

// A Signal is one thing that a source says of the subject.
type Signal struct {
	ID                string `json:"id"`
	SourceID          string `json:"sourceId"`
	IndependenceGroup string `json:"independenceGroup"`
	SubjectID         string `json:"subjectId"`
	SourceClass       string `json:"sourceClass"`
	Kind              string `json:"kind"`
	Confidence        int    `json:"confidence"`
	Evidence          string `json:"evidence"`
}

// The routes, from the mildest up.
const (
	NoRestriction = "NO_ADDITIONAL_RESTRICTION"
	Deceive       = "ALLOW_DECEPTION"
	Quarantine    = "QUARANTINE"
	Deny          = "DENY"
)

const (
	applyEffect        = "APPLY_EFFECT"
	requestApproval    = "REQUEST_APPROVAL"
	simulateEffect     = "SIMULATE_EFFECT"
	productionResponse = "PRODUCTION_RESPONSE"

	noEdgeContext = "PEP_CONTEXT_MISSING"
	releaseEffect = "RELEASE_NEW_CONTEXT"
)

// weights are negative for a signal that speaks for the subject.
var weights = map[string]float64{
	"HONEY_CREDENTIAL_USED": 1, "CREDENTIAL_REPLAY": 0.9, "PRIVILEGE_PROBE": 0.75, "ANOMALOUS_BEHAVIOR": 0.5,
	"FRESH_REAUTH": -0.75, "COUNTER_EVIDENCE": -0.6,
}

var trust = map[string]float64{
	"CONTROLLED_HONEY": 1, "IDENTITY_CONTROL": 0.9, "USER_REAUTH": 0.9,
	"EDGE_TELEMETRY": 0.8, "ENDPOINT_TELEMETRY": 0.75, "UNTRUSTED_MODEL": 0,
}

// capabilities are sorted.
var capabilities = []string{applyEffect, "EXPORT_EVIDENCE", productionResponse, requestApproval, simulateEffect, "VIEW_EVIDENCE"}

// removes is what each failure takes away.
var removes = map[string][]string{
	"CAMPAIGN_STORE_UNAVAILABLE":     {simulateEffect},
	"EVIDENCE_AUTHORITY_UNAVAILABLE": {applyEffect, requestApproval, simulateEffect},
	"BUDGET_EXHAUSTED":               {applyEffect, simulateEffect},
	"APPROVAL_UNAVAILABLE":           {applyEffect, requestApproval},
	"ROUTE_INDEX_STALE":              {productionResponse},
	noEdgeContext:                    {productionResponse},
	"STATION_DECOMMISSION_PENDING":   {applyEffect},
}

// Target returns the asset that the effect is asked for.
func (p *Pack) Target() Asset {
	for _, a := range p.Environment.Assets {
		if a.ID == p.RequestedEffect.TargetAssetID {
			return a
		}
	}
	return Asset{}
}
