package cli

import (
	"context"
	"slices"
	"sync"

	"github.com/spf13/cobra"

	"github.com/dungeonq/dungeonq/internal/alert"
	"github.com/dungeonq/dungeonq/internal/record"
)

func (a *app) alert() *cobra.Command {
	var f homeFlags
	cmd := &cobra.Command{
		Use: "test", Short: "Send one message on each channel, and say what came of it",
		Example: "  dungeonq alert test --data-dir data", Args: cobra.NoArgs,
	}
	f.define(cmd)
	cmd.RunE = a.run(func(ctx context.Context, _ []string) error {
		_, c, err := f.load()
		if err != nil {
			return err
		}
		channels, err := c.Channels()
		if err != nil {
			return err
		} else if len(channels) == 0 {
			return record.Refuse(record.Failed, "NO_CHANNEL", "no channel is configured; add one under alerts in the configuration.")
		}
		trials := make([]alert.Trial, len(channels))
		var all sync.WaitGroup
		for i, channel := range channels {
			all.Go(func() { trials[i] = alert.Try(ctx, channel) })
		}
		all.Wait()
		table(a, trials, "CHANNEL\tSTATE\tDETAIL", func(t alert.Trial) []string { return []string{t.Channel, string(t.State), t.Detail} })
		if slices.ContainsFunc(trials, func(t alert.Trial) bool { return t.State == alert.Failed }) {
			return exitStatus(1)
		}
		return nil
	})
	return group("alert", "Try the alert channels", cmd)
}
