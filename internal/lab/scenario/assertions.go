package scenario

import (
	"fmt"
	"slices"
)

// An Assertion compares one field of the result with the value that the pack
// expects. The values are strings for the route, and booleans otherwise.
type Assertion struct {
	Field    string `json:"field"`
	Expected any    `json:"expected"`
	Actual   any    `json:"actual"`
	Passed   bool   `json:"passed"`
}

// checkExpectations compares the result with the pack's "expected" block, and fills in the result's assertion fields.
func (r *Result) checkExpectations() {
	expected := r.Scenario.Expected
	r.assertEqual("route", expected.Route, r.Decision.Route)
	r.assertEqual("approvalRequired", expected.ApprovalRequired, r.Proposal.ApprovalRequired)
	r.assertEqual("effectExecutable", expected.EffectExecutable, r.Proposal.ExecutableAfterApproval)
	for _, id := range expected.RequiredInvariantIDs {
		r.assertInvariant(id)
	}
	r.AssertionsPassed = len(r.AssertionFailures) == 0
}

func (r *Result) assertEqual(field string, expected, actual any) {
	passed := expected == actual
	r.AssertionResults = append(r.AssertionResults, Assertion{Field: field, Expected: expected, Actual: actual, Passed: passed})
	if !passed {
		r.addFailure("%s is %v, and the pack expects %v.", field, actual, expected)
	}
}

func (r *Result) assertInvariant(id string) {
	i := slices.IndexFunc(r.InvariantResults, func(invariant Invariant) bool { return invariant.ID == id })
	if i < 0 {
		r.addFailure("%s cannot be decided by analysis. Remove it from requiredInvariantIds.", id)
		return
	}
	if invariant := r.InvariantResults[i]; !invariant.Passed {
		r.addFailure("%s does not hold: %s", id, invariant.Detail)
	}
}

func (r *Result) addFailure(format string, args ...any) {
	r.AssertionFailures = append(r.AssertionFailures, fmt.Sprintf(format, args...))
}
