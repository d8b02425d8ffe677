// Package scenario validates scenario packs and analyses them. A pack is a JSON
// file that describes a made-up incident. The analysis scores its risk, and says
// whether the effect that it asks for could be carried out.
//
// The package does no I/O and reads no clock, so a pack gives the same result on
// every machine. The format and the digests are shared with the JavaScript
// DungeonQ, and must not change.
package scenario

const (
	// Version is the schemaVersion that every pack must have.
	Version = "dungeonq.scenario/v1"
	// MaxBytes is the size of the largest pack, measured in UTF-8.
	MaxBytes = 131_072
)

// A Pack is a synthetic incident: the signals that were seen, the policy that
// applies, the effect that is requested, and the result that its author expects.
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

// A Signal is one report about the pack's subject. Signals in the same
// independence group are not treated as confirming one another.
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

// Target returns the asset that the requested effect applies to. Every pack that [Parse] accepts has one.
func (p *Pack) Target() Asset {
	for _, asset := range p.Environment.Assets {
		if asset.ID == p.RequestedEffect.TargetAssetID {
			return asset
		}
	}
	return Asset{}
}
