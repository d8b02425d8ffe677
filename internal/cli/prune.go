package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/dungeonq/dungeonq/internal/base/text"
	"github.com/dungeonq/dungeonq/internal/detect/incident"
	"github.com/dungeonq/dungeonq/internal/install"
)

func (a *app) prune() *cobra.Command {
	var days uint16
	cmd := a.onHost(&cobra.Command{
		Use: "prune", Short: "Drop the calls of incidents closed, and decoys revoked, long ago",
		Example: "  dungeonq prune --data-dir data --days 90",
	}, checked(func(ctx context.Context, i *install.Installation, _ []string) error {
		pruned, err := incident.Prune(ctx, i.Checkpointer, time.Now().AddDate(0, 0, -int(days)))
		if err != nil {
			return err
		}
		a.emit(pruned, func() {
			a.say("Dropped the calls of %s and %s.", text.Count(len(pruned.Incidents), "incident"),
				text.Count(len(pruned.Decoys), "revoked decoy"))
		})
		return nil
	}))
	cmd.Flags().Uint16Var(&days, "days", 0, "how long ago they must have ended")
	require(cmd, "days")
	return cmd
}
