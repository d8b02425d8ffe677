package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/dungeonq/dungeonq/internal/record"
	"github.com/dungeonq/dungeonq/internal/scenario"
)

func (a *app) simulate() *cobra.Command {
	return &cobra.Command{
		Use: "simulate FILE...", Short: "Analyse scenario packs, and explain each score",
		Example: "  dungeonq simulate examples/scenarios/deny.json", Args: cobra.MinimumNArgs(1),
		RunE: a.run(func(_ context.Context, paths []string) error {
			var refused, failed bool
			for _, path := range paths {
				r, err := simulateFile(path)
				if err != nil {
					refused = a.finish(err) != 0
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
				return exitStatus(2)
			} else if failed {
				return exitStatus(3)
			}
			return nil
		}),
	}
}

func simulateFile(path string) (*scenario.Result, error) {
	file, err := readInput(path)
	if err != nil {
		return nil, err
	}
	r, err := scenario.Simulate(file)
	if refusal, ok := errors.AsType[*record.Refusal](err); ok {
		refusal.Message = path + ": " + refusal.Message
	}
	return r, err
}
