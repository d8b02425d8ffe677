package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/dungeonq/dungeonq/internal/evidence"
	"github.com/dungeonq/dungeonq/internal/record"
)

func (a *app) verify() *cobra.Command {
	var keyFile string
	cmd := &cobra.Command{
		Use: "verify PATH", Short: "Check evidence offline: an export, a proof, a study, a pilot, a world bundle or a receipt",
		Example: "  dungeonq verify proof\n  dungeonq verify evidence --key key.pem", Args: cobra.ExactArgs(1),
	}
	cmd.Flags().StringVar(&keyFile, "key", "", "the publisher's public key, as the key command prints it; unsigned evidence then fails")
	cmd.RunE = a.run(func(_ context.Context, args []string) error {
		key, err := readKey(given(cmd, "key", &keyFile))
		if err != nil {
			return err
		}
		report, err := evidence.Verify(args[0], key)
		if errors.Is(err, evidence.ErrUnreadable) {
			return err
		}
		if err != nil {
			return a.invalid(err)
		}
		a.emit(report, func() {
			a.say("Valid %s: %s", report.Kind, args[0])
			a.list("Checked:", report.Checked)
			a.list("This does not prove:", report.NotProven)
		})
		return nil
	})
	return cmd
}

func (a *app) invalid(err error) error {
	fault := asRefusal(err)
	a.emit(struct {
		Valid bool `json:"valid"`
		*record.Refusal
	}{Refusal: fault}, func() { a.say("NOT VALID. %s (%s)", fault.Message, fault.Code) })
	return exitStatus(1)
}

func (a *app) list(heading string, items []string) {
	a.say("\n%s", heading)
	for _, item := range items {
		a.say("  - %s", item)
	}
}
