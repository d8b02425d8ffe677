package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/dungeonq/dungeonq/internal/incident"
	"github.com/dungeonq/dungeonq/internal/server"
)

func (a *app) prune() *cobra.Command {
	var days uint16
	cmd := a.onHost(&cobra.Command{
		Use: "prune", Short: "Drop the call details of incidents that were closed long ago",
		Example: "  dungeonq prune --data-dir data --days 90",
	}, checked(func(ctx context.Context, i *server.Installation, _ []string) error {
		pruned, err := incident.Prune(ctx, i.Notary, time.Now().AddDate(0, 0, -int(days)))
		if err == nil {
			a.emit(struct {
				Incidents []string `json:"incidents"`
			}{pruned}, func() { a.say("Incidents whose calls were dropped: %d.", len(pruned)) })
		}
		return err
	}))
	cmd.Flags().Uint16Var(&days, "days", 0, "how long ago an incident must have been closed")
	require(cmd, "days")
	return cmd
}
