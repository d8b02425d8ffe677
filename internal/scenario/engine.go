package scenario

import (
	"math"
	"slices"

	"github.com/dungeonq/dungeonq/internal/canon"
)

// A Result is the engine's analysis of a pack.
type Result struct {
	EngineVersion    string      `json:"engineVersion"`
	Scenario         *Pack       `json:"scenario"`
	InputDigest      string      `json:"inputDigest"`
	Decision         Decision    `json:"decision"`
	Constraints      Constraints `json:"constraints"`
	Proposal         Proposal    `json:"proposal"`
	InvariantResults []Invariant `json:"invariantResults"`
	AssertionResults []Assertion `json:"assertionResults"`
	AssertionsPassed bool        `json:"assertionsPassed"`
	// AssertionFailures say in words why the assertions did not pass.
	AssertionFailures []string `json:"assertionFailures,omitempty"`
}

// A Decision is the risk, and the route that it calls for.
type Decision struct {
	RiskScore         int          `json:"riskScore"`
	Route             string       `json:"route"`
	ReasonCodes       []string     `json:"reasonCodes"`
	SignalAssessments []Assessment `json:"signalAssessments"`
}

// An Assessment is what one signal counts for.
type Assessment struct {
	SignalID              string  `json:"signalId"`
	SourceClass           string  `json:"sourceClass"`
	Polarity              string  `json:"polarity"`
	SourceTrustWeight     float64 `json:"sourceTrustWeight"`
	EffectiveContribution float64 `json:"effectiveContribution"`
	IndependenceEligible  bool    `json:"independenceEligible"`
}

// Constraints are what the pack's failures leave possible.
type Constraints struct {
	Failures            []string `json:"failures"`
	AllowedCapabilities []string `json:"allowedCapabilities"`
	BlockedCapabilities []string `json:"blockedCapabilities"`
}

// A Proposal is the requested effect, and whether it may be carried out.
type Proposal struct {
	ScenarioID              string    `json:"scenarioId"`
	Revision                int       `json:"revision"`
	EffectType              string    `json:"effectType"`
	TargetAssetID           string    `json:"targetAssetId"`
	Scope                   int       `json:"scope"`
	CostUnits               int       `json:"costUnits"`
	ApprovalRequired        bool      `json:"approvalRequired"`
	ExecutableAfterApproval bool      `json:"executableAfterApproval"`
	ExpectedBeforeState     string    `json:"expectedBeforeState"`
	Recovery                *Recovery `json:"recovery"`
	Digest                  string    `json:"digest,omitzero"`
}

// Recovery says that releasing a subject never revives what was revoked.
type Recovery struct {
	CreatesFreshContext bool   `json:"createsFreshContext"`
	PriorContextState   string `json:"priorContextState"`
}

func (p Proposal) digest(input string) string {
	p.Digest = ""
	return canon.Digest(struct {
		InputDigest string `json:"inputDigest"`
		Proposal
	}{input, p})
}

// DecisionDigest binds the decision to its pack.
func (r *Result) DecisionDigest() string {
	return canon.Digest(struct {
		InputDigest string   `json:"inputDigest"`
		Decision    Decision `json:"decision"`
	}{r.InputDigest, r.Decision})
}

// Simulate parses and analyses a pack.
func Simulate(file []byte) (*Result, error) {
	p, err := Parse(file)
	if err != nil {
		return nil, err
	}
	r := &Result{EngineVersion: "dungeonq.engine/1.0.0", Scenario: p, InputDigest: canon.Digest(p), Constraints: constrain(p.Failures)}
	r.Decision, _ = decide(p)
	asked := p.RequestedEffect
	r.Proposal = Proposal{
		ScenarioID: p.ScenarioID, Revision: 1, EffectType: asked.Type,
		TargetAssetID: asked.TargetAssetID, Scope: asked.Scope, CostUnits: asked.CostUnits,
		ApprovalRequired: slices.Contains(p.Policy.ApprovalRequiredEffects, asked.Type), ExpectedBeforeState: p.Target().InitialState,
	}
	r.Proposal.ExecutableAfterApproval = r.Proposal.ApprovalRequired && slices.Contains(r.Constraints.AllowedCapabilities, applyEffect)
	if asked.Type == releaseEffect {
		r.Proposal.Recovery = &Recovery{CreatesFreshContext: true, PriorContextState: "REMAINS_REVOKED"}
	}
	r.Proposal.Digest = r.Proposal.digest(r.InputDigest)
	r.InvariantResults = r.invariants()
	r.assert()
	return r, nil
}

// A sum is how a score came about.
type sum struct {
	against, bonus, inFavour float64
	groups                   int
}

// round takes halves up. The conversion keeps the addition from fusing with a
// product, which would change digests on some processors.
func round(x float64) float64 { return math.Floor(float64(x) + 0.5) }

// decide is binary floating point, left to right, because the shared digests are.
func decide(p *Pack) (d Decision, s sum) {
	groups := map[string]bool{}
	for _, signal := range p.Signals {
		weight := weights[signal.Kind]
		a := Assessment{
			SignalID: signal.ID, SourceClass: signal.SourceClass, Polarity: "POSITIVE", SourceTrustWeight: trust[signal.SourceClass],
		}
		a.EffectiveContribution = round(float64(float64(signal.Confidence)*math.Abs(weight)*a.SourceTrustWeight*100)) / 100
		if weight < 0 {
			a.Polarity, s.inFavour = "NEGATIVE", max(s.inFavour, a.EffectiveContribution)
		} else if s.against = max(s.against, a.EffectiveContribution); a.EffectiveContribution >= 40 {
			a.IndependenceEligible, groups[signal.IndependenceGroup] = true, true
		}
		d.SignalAssessments = append(d.SignalAssessments, a)
		d.ReasonCodes = append(d.ReasonCodes, signal.Kind)
	}
	slices.Sort(d.ReasonCodes)
	s.groups = len(groups)
	s.bonus = float64(10 * min(max(s.groups-1, 0), 2))
	d.RiskScore = int(min(max(round(s.against+s.bonus-s.inFavour), 0), 100))
	switch {
	case d.RiskScore >= p.Policy.DenyThreshold || slices.Contains(p.Failures, noEdgeContext):
		d.Route = Deny
	case d.RiskScore >= p.Policy.QuarantineThreshold:
		d.Route = Quarantine
	case d.RiskScore >= p.Policy.DeceptionThreshold:
		d.Route = Deceive
	default:
		d.Route = NoRestriction
	}
	return d, s
}

func constrain(failures []string) Constraints {
	c := Constraints{Failures: slices.Sorted(slices.Values(failures))}
	for _, capability := range capabilities {
		if slices.ContainsFunc(failures, func(f string) bool { return slices.Contains(removes[f], capability) }) {
			c.BlockedCapabilities = append(c.BlockedCapabilities, capability)
		} else {
			c.AllowedCapabilities = append(c.AllowedCapabilities, capability)
		}
	}
	return c
}
