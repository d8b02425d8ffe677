package cli

import (
	"context"
	"sync"

	"github.com/spf13/cobra"

	"github.com/dungeonq/dungeonq/internal/base/check"
	"github.com/dungeonq/dungeonq/internal/base/refusal"
	"github.com/dungeonq/dungeonq/internal/detect/alert"
)

// channelTestJSON is one line of `alert test --json`.
type channelTestJSON struct {
	Channel string      `json:"channel"`
	State   alert.State `json:"state"`
	Detail  string      `json:"detail"`
}

func (a *app) alert() *cobra.Command {
	var f homeFlags
	cmd := &cobra.Command{
		Use: "test", Short: "Send one message on each channel, and report whether it arrived",
		Example: "  dungeonq alert test --data-dir data", Args: cobra.NoArgs,
	}
	f.define(cmd)
	cmd.RunE = a.run(func(ctx context.Context, _ []string) error {
		_, c, err := f.load()
		if err != nil {
			return err
		}
		channels, err := registry().LoadChannels(c)
		if err != nil {
			return err
		}
		if len(channels) == 0 {
			return refusal.New(refusal.Failed, "NO_CHANNEL", "no channel is configured; add one under alerts in the configuration.")
		}
		results := make([]check.Result, len(channels))
		var all sync.WaitGroup
		for i, channel := range channels {
			all.Go(func() { results[i] = alert.SendTest(ctx, channel) })
		}
		all.Wait()
		rows := make([]channelTestJSON, len(results))
		for i, result := range results {
			rows[i] = channelTestJSON{Channel: result.Name, State: alert.Failed, Detail: result.Detail}
			if result.OK {
				rows[i].State = channels[i].SuccessState()
			}
		}
		table(a, rows, "CHANNEL\tSTATE\tDETAIL", func(r channelTestJSON) []string { return []string{r.Channel, string(r.State), r.Detail} })
		if !check.AllOK(results) {
			return exitStatus(exitFailed)
		}
		return nil
	})
	return group("alert", "Try the alert channels", cmd)
}
