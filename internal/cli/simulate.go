package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/dungeonq/dungeonq/internal/base/refusal"
	"github.com/dungeonq/dungeonq/internal/lab/scenario"
)

func (a *app) simulate() *cobra.Command {
	return &cobra.Command{
		Use: "simulate FILE...", Short: "Analyse scenario packs, and explain each score",
		Example: "  dungeonq simulate examples/scenarios/deny.json", Args: cobra.MinimumNArgs(1),
		RunE: a.run(func(_ context.Context, paths []string) error {
			var refused, failed bool
			for _, path := range paths {
				r, err := a.simulateFile(path)
				if err != nil {
					a.finish(err) // This prints the error. The other files are still analysed.
					refused = true
					continue
				}
				failed = failed || !r.AssertionsPassed
				a.emit(r, func() {
					a.say("%s: %s, score %d", path, r.Decision.Route, r.Decision.RiskScore)
					a.say("  %s", r.Scenario.Title)
					for _, line := range r.Explain() {
						a.say("  - %s", line)
					}
					a.say("  input digest     %s\n  proposal digest  %s\n", r.InputDigest, r.Proposal.Digest)
				})
			}
			if refused {
				return exitStatus(exitRefused)
			}
			if failed {
				return exitStatus(exitAssertions)
			}
			return nil
		}),
	}
}

// simulateFile analyses a scenario pack. A refusal names the file.
func (a *app) simulateFile(path string) (*scenario.Result, error) {
	file, err := a.readInput(path)
	if err != nil {
		return nil, err
	}
	r, err := scenario.Simulate(file)
	if refused, ok := errors.AsType[*refusal.Error](err); ok {
		named := *refused
		named.Message = path + ": " + refused.Message
		return nil, &named
	}
	return r, err
}
