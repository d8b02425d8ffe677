package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/dungeonq/dungeonq/internal/audit/verify"
	"github.com/dungeonq/dungeonq/internal/base/refusal"
	"github.com/dungeonq/dungeonq/internal/lab/evidence"
)

func (a *app) verify() *cobra.Command {
	var keyFile string
	cmd := &cobra.Command{
		Use: "verify PATH", Short: "Check evidence offline: an export, a proof, a study, a pilot, a world bundle or a receipt",
		Example: "  dungeonq verify proof\n  dungeonq verify evidence --key key.pem", Args: cobra.ExactArgs(1),
	}
	cmd.Flags().StringVar(&keyFile, "key", "", "the publisher's public key, as the key command prints it; unsigned evidence then fails")
	cmd.RunE = a.run(func(_ context.Context, args []string) error {
		key, err := a.readKey(given(cmd, "key", &keyFile))
		if err != nil {
			return err
		}
		result, err := verify.Evidence(args[0], key, evidence.Kinds()...)
		if errors.Is(err, verify.ErrUnreadable) {
			return err
		}
		if err != nil {
			return a.invalid(err)
		}
		a.emit(result, func() {
			a.say("Valid %s: %s", result.Kind, args[0])
			a.list("Checked:", result.Checked)
			a.list("This does not prove:", result.NotProven)
		})
		return nil
	})
	return cmd
}

func (a *app) invalid(err error) error {
	fault := asRefusal(err)
	a.emit(struct {
		Valid bool `json:"valid"`
		*refusal.Error
	}{Error: fault}, func() { a.say("NOT VALID. %s (%s)", fault.Message, fault.Code) })
	return exitStatus(exitFailed)
}

func (a *app) list(heading string, items []string) {
	a.say("\n%s", heading)
	for _, item := range items {
		a.say("  - %s", item)
	}
}
