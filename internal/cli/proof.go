package cli

import (
	"context"
	"errors"
	"os"
	"os/exec"

	"github.com/spf13/cobra"

	"github.com/dungeonq/dungeonq/internal/canon"
	"github.com/dungeonq/dungeonq/internal/evidence"
	"github.com/dungeonq/dungeonq/internal/proof"
	"github.com/dungeonq/dungeonq/internal/record"
)

func (a *app) proof() *cobra.Command {
	return group("proof", "Start a fresh lab, check it from outside and write the evidence", a.proofDefense())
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
		return a.prove(out, func(o proof.Options) (evidence.Run, error) {
			p, err := proof.Defense(ctx, o, presentation)
			return p.Run, err
		})
	})
	return cmd
}

// prove runs a proof of this very program, and reports it.
func (a *app) prove(out string, script func(proof.Options) (evidence.Run, error)) error {
	if out == "" {
		return errUsage.Saying("--out needs the name of a new directory.")
	}
	program, err := os.Executable()
	if err != nil {
		return err
	}
	run, err := script(proof.Options{
		Out:     out,
		Command: func(args ...string) *exec.Cmd { return exec.Command(program, args...) },
		Checked: func(c evidence.Check) {
			switch {
			case a.json:
			case c.Passed:
				a.say("ok    %s", c.ID)
			default:
				a.say("FAIL  %s", c.ID)
			}
		},
	})
	if err != nil && !errors.Is(err, proof.ErrFailed) {
		return err
	}
	result := struct {
		Passed bool             `json:"passed"`
		Out    string           `json:"out"`
		Checks []evidence.Check `json:"checks"`
		*record.Refusal
	}{Passed: run.Passed, Out: out, Checks: run.Checks}
	if err != nil {
		result.Refusal = asRefusal(err)
	}
	a.emit(result, func() {
		if run.Passed {
			a.say("\nAll %d checks passed. Check the evidence with:\n  %s verify %s", len(run.Checks), invocation(), canon.ShellWord(out))
		} else {
			a.say("\n%s\nWhat was seen is in %s.", run.Failure, out)
		}
	})
	if !run.Passed {
		return exitStatus(1)
	}
	return nil
}
