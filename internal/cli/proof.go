package cli

import (
	"context"
	"errors"
	"os"
	"os/exec"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/dungeonq/dungeonq/examples"
	"github.com/dungeonq/dungeonq/internal/base/canon"
	"github.com/dungeonq/dungeonq/internal/base/check"
	"github.com/dungeonq/dungeonq/internal/base/refusal"
	"github.com/dungeonq/dungeonq/internal/base/text"
	"github.com/dungeonq/dungeonq/internal/lab/evidence"
	"github.com/dungeonq/dungeonq/internal/lab/proof"
	"github.com/dungeonq/dungeonq/internal/lab/scenario"
)

func (a *app) proof() *cobra.Command {
	return group("proof", "Start a fresh lab, check it from outside and write the evidence", a.proofDefense(), a.proofAssistant())
}

func (a *app) proofDefense() *cobra.Command {
	var out, presentation string
	cmd := &cobra.Command{
		Use: "defense", Short: "Prove the defense lab, from first contact to a rotation that survives a restart",
		Example: "  dungeonq proof defense --out proof", Args: cobra.NoArgs,
	}
	cmd.Flags().StringVar(&out, "out", "", "a new directory for the evidence")
	cmd.Flags().StringVar(&presentation, "presentation", "disclosed", "what the lab shows the Actor: disclosed or orders")
	require(cmd, "out")
	cmd.RunE = a.run(func(ctx context.Context, _ []string) error {
		return a.prove(out, func(o proof.Options) (any, error) {
			p, err := proof.Defense(ctx, o, presentation)
			return struct {
				Passed bool             `json:"passed"`
				Checks []evidence.Check `json:"checks"`
			}{p.Passed, p.Checks}, err
		})
	})
	return cmd
}

func (a *app) proofAssistant() *cobra.Command {
	var out, path string
	cmd := &cobra.Command{
		Use: "assistant", Short: "Prove the assistant lab on a scenario: an approved effect, or a refused one",
		Example: "  dungeonq proof assistant --out proof --scenario examples/scenarios/blocked.json", Args: cobra.NoArgs,
	}
	cmd.Flags().StringVar(&out, "out", "", "a new directory for the evidence")
	cmd.Flags().StringVar(&path, "scenario", "", "a scenario pack (default: the lab's own)")
	require(cmd, "out")
	cmd.RunE = a.run(func(ctx context.Context, _ []string) error {
		analysis, err := scenario.Simulate(examples.Scenario)
		if cmd.Flags().Changed("scenario") {
			analysis, err = a.simulateFile(path)
		}
		if err != nil {
			return err
		}
		return a.prove(out, func(o proof.Options) (any, error) {
			p, err := proof.Assistant(ctx, o, analysis)
			if err == nil && !a.json {
				a.say("\nOutcome: %s", p.Outcome)
			}
			return p, err
		})
	})
	return cmd
}

// prove runs a proof against this same binary, and prints the result.
func (a *app) prove(out string, script func(proof.Options) (summary any, err error)) error {
	if out == "" {
		return errUsage.Withf("--out needs the name of a new directory.")
	}
	program, err := os.Executable()
	if err != nil {
		return err
	}
	checks := 0
	summary, err := script(proof.Options{
		Out:     out,
		Command: func(args ...string) *exec.Cmd { return exec.Command(program, args...) },
		Checked: func(c check.Result) {
			checks++
			if !a.json {
				a.say("%-5s %s", verdict(c.OK), c.Name)
			}
		},
	})
	if err != nil && !errors.Is(err, proof.ErrFailed) {
		return err
	}
	result := struct {
		Summary jsontext.Value `json:",embed"`
		Out     string         `json:"out"`
		*refusal.Error
	}{Summary: canon.JSON(summary), Out: out}
	if err != nil {
		result.Error = asRefusal(err)
		a.emit(result, func() { a.say("\n%s\nWhat was seen is in %s.", result.Message, out) })
		return exitStatus(exitFailed)
	}
	a.emit(result, func() {
		a.say("\nAll %d checks passed. Check the evidence with:\n  %s verify %s", checks, invocation(), text.ShellWord(out))
	})
	return nil
}
