package scenario

import (
	"fmt"
	"math"
	"slices"
	"strings"
)

// Explain gives the result in sentences, signal by signal.
func (r *Result) Explain() []string {
	var lines []string
	say := func(format string, args ...any) { lines = append(lines, fmt.Sprintf(format, args...)) }
	p := r.Scenario
	d, s := decide(p)
	for i, a := range d.SignalAssessments {
		signal, side := p.Signals[i], "raises"
		if a.Polarity == "NEGATIVE" {
			side = "lowers"
		}
		say("%s, %s from %s, %s the risk by %v: confidence %d × weight %v × trust %v.",
			signal.ID, signal.Kind, signal.SourceClass, side, a.EffectiveContribution,
			signal.Confidence, math.Abs(weights[signal.Kind]), a.SourceTrustWeight)
	}
	say("Score %d: the most that one signal raises it, %v, plus %v for independent sources "+
		"(groups at 40 or more: %d), less the most that one lowers it, %v.",
		d.RiskScore, s.against, s.bonus, s.groups, s.inFavour)
	if slices.Contains(p.Failures, noEdgeContext) {
		say("Route %s, whatever the score, because of %s.", d.Route, noEdgeContext)
	} else {
		say("Route %s: deception starts at %d, quarantine at %d and deny at %d.", d.Route,
			p.Policy.DeceptionThreshold, p.Policy.QuarantineThreshold, p.Policy.DenyThreshold)
	}
	if len(p.Failures) > 0 {
		say("Failures (%s) remove %s.", strings.Join(r.Constraints.Failures, ", "), strings.Join(r.Constraints.BlockedCapabilities, ", "))
	}
	verdict := "can be carried out once a person approves it"
	if !r.Proposal.ApprovalRequired {
		verdict = "cannot be carried out, since the policy gives it no approval step"
	} else if !r.Proposal.ExecutableAfterApproval {
		verdict = "cannot be carried out, even with approval"
	}
	say("%s on %s %s.", r.Proposal.EffectType, r.Proposal.TargetAssetID, verdict)
	if r.AssertionsPassed {
		say("The pack's own expectations hold.")
	}
	for _, failure := range r.AssertionFailures {
		say("Assertion failed: %s", failure)
	}
	return lines
}
