package scenario

import (
	"math"
	"slices"
)

// The routes that a decision can choose, from the mildest to the strictest.
const (
	NoRestriction = "NO_ADDITIONAL_RESTRICTION"
	Deceive       = "ALLOW_DECEPTION"
	Quarantine    = "QUARANTINE"
	Deny          = "DENY"
)

// The values of [Assessment.Polarity].
const (
	raisesRisk = "POSITIVE"
	lowersRisk = "NEGATIVE"
)

// A signal that raises the risk by strongSignal or more counts as confirmation.
// Each independence group with such a signal, after the first, adds bonusPerGroup
// to the score, up to maxBonus.
const (
	strongSignal  = 40
	bonusPerGroup = 10
	maxBonus      = 20
)

// kindWeights gives the weight of each kind of signal. A negative weight lowers the risk.
var kindWeights = map[string]float64{
	"HONEY_CREDENTIAL_USED": 1,
	"CREDENTIAL_REPLAY":     0.9,
	"PRIVILEGE_PROBE":       0.75,
	"ANOMALOUS_BEHAVIOR":    0.5,
	"FRESH_REAUTH":          -0.75,
	"COUNTER_EVIDENCE":      -0.6,
}

// sourceTrust gives how far each class of source is trusted, from 0 to 1.
var sourceTrust = map[string]float64{
	"CONTROLLED_HONEY":   1,
	"IDENTITY_CONTROL":   0.9,
	"USER_REAUTH":        0.9,
	"EDGE_TELEMETRY":     0.8,
	"ENDPOINT_TELEMETRY": 0.75,
	"UNTRUSTED_MODEL":    0,
}

// A Decision is a risk score from 0 to 100, and the route that the policy gives that score.
type Decision struct {
	RiskScore         int          `json:"riskScore"`
	Route             string       `json:"route"`
	ReasonCodes       []string     `json:"reasonCodes"`
	SignalAssessments []Assessment `json:"signalAssessments"`
}

// An Assessment says how much one signal contributes to the risk score, and in which direction.
type Assessment struct {
	SignalID              string  `json:"signalId"`
	SourceClass           string  `json:"sourceClass"`
	Polarity              string  `json:"polarity"`
	SourceTrustWeight     float64 `json:"sourceTrustWeight"`
	EffectiveContribution float64 `json:"effectiveContribution"`
	IndependenceEligible  bool    `json:"independenceEligible"`
}

// decide scores a pack's signals and chooses a route.
func decide(pack *Pack) Decision {
	var d Decision
	for _, signal := range pack.Signals {
		d.SignalAssessments = append(d.SignalAssessments, assess(signal))
		d.ReasonCodes = append(d.ReasonCodes, signal.Kind)
	}
	slices.Sort(d.ReasonCodes)
	d.RiskScore = scoreTermsOf(pack.Signals).score()
	d.Route = chooseRoute(pack, d.RiskScore)
	return d
}

// assess computes a signal's contribution, to two decimal places.
//
// The shared digests depend on binary floating point, multiplied in exactly this
// order. Exact decimal arithmetic would sometimes give another last digit.
func assess(signal Signal) Assessment {
	weight := kindWeights[signal.Kind]
	trust := sourceTrust[signal.SourceClass]
	hundredths := float64(float64(signal.Confidence) * math.Abs(weight) * trust * 100)
	a := Assessment{
		SignalID:              signal.ID,
		SourceClass:           signal.SourceClass,
		Polarity:              lowersRisk,
		SourceTrustWeight:     trust,
		EffectiveContribution: roundHalfUp(hundredths) / 100,
	}
	if weight >= 0 {
		a.Polarity = raisesRisk
		a.IndependenceEligible = a.EffectiveContribution >= strongSignal
	}
	return a
}

// roundHalfUp rounds as JavaScript's Math.round does. The conversion looks
// redundant, but it stops the compiler from fusing the addition with a caller's
// multiplication, which would change the digests on some processors.
func roundHalfUp(x float64) float64 { return math.Floor(float64(x) + 0.5) }

// scoreTerms are the parts that a risk score is made of.
type scoreTerms struct {
	raised       float64 // the largest contribution that raises the risk
	lowered      float64 // the largest contribution that lowers it
	strongGroups int     // how many independence groups have a strong signal
}

func scoreTermsOf(signals []Signal) scoreTerms {
	var terms scoreTerms
	strongGroups := map[string]bool{}
	for _, signal := range signals {
		a := assess(signal)
		if a.Polarity == lowersRisk {
			terms.lowered = max(terms.lowered, a.EffectiveContribution)
		} else {
			terms.raised = max(terms.raised, a.EffectiveContribution)
		}
		if a.IndependenceEligible {
			strongGroups[signal.IndependenceGroup] = true
		}
	}
	terms.strongGroups = len(strongGroups)
	return terms
}

func (t scoreTerms) bonus() float64 {
	extraGroups := max(t.strongGroups-1, 0)
	return float64(min(extraGroups*bonusPerGroup, maxBonus))
}

func (t scoreTerms) score() int {
	rounded := roundHalfUp(t.raised + t.bonus() - t.lowered)
	return int(min(max(rounded, 0), 100))
}

// chooseRoute returns the route of the highest threshold that the score reaches.
// Without edge context the subject is denied, whatever its score.
func chooseRoute(pack *Pack, score int) string {
	switch {
	case pack.lacksEdgeContext(), score >= pack.Policy.DenyThreshold:
		return Deny
	case score >= pack.Policy.QuarantineThreshold:
		return Quarantine
	case score >= pack.Policy.DeceptionThreshold:
		return Deceive
	default:
		return NoRestriction
	}
}
