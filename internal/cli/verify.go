package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/dungeonq/dungeonq/internal/evidence"
	"github.com/dungeonq/dungeonq/internal/record"
)

func (a *app) verify() *cobra.Command {
	return &cobra.Command{
		Use: "verify PATH", Short: "Check evidence offline: a proof, a pilot, a world bundle or a receipt",
		Example: "  dungeonq verify proof\n  dungeonq verify proof/world.json", Args: cobra.ExactArgs(1),
		RunE: a.run(func(_ context.Context, args []string) error {
			report, err := evidence.Verify(args[0])
			if errors.Is(err, evidence.ErrUnreadable) {
				return err
			}
			if err != nil {
				fault := asRefusal(err)
				a.emit(struct {
					Valid bool `json:"valid"`
					*record.Refusal
				}{Refusal: fault}, func() { a.say("NOT VALID. %s (%s)", fault.Message, fault.Code) })
				return exitStatus(1)
			}
			a.emit(report, func() {
				a.say("Valid %s: %s", report.Kind, args[0])
				a.list("Checked:", report.Checked)
				a.list("This does not prove:", report.NotProven)
			})
			return nil
		}),
	}
}

func (a *app) list(heading string, items []string) {
	a.say("\n%s", heading)
	for _, item := range items {
		a.say("  - %s", item)
	}
}
