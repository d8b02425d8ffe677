package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/dungeonq/dungeonq/internal/lab"
	"github.com/dungeonq/dungeonq/internal/lab/scenario"
	"github.com/dungeonq/dungeonq/internal/server"
)

func (a *app) defense() *cobra.Command {
	var (
		f         labFlags
		actorPort uint16
		c         = lab.DefaultCampaign
	)
	cmd := &cobra.Command{
		Use: "defense", Short: "Run the defense lab: a decoy, an alert, an approval and a proven rotation",
		Example: "  dungeonq defense\n  dungeonq defense --presentation orders --seed 17 --mcp-config claude-code", Args: cobra.NoArgs,
	}
	f.define(cmd, 4196, 4198)
	cmd.Flags().Uint16Var(&actorPort, "actor-port", 4197, "the port of the Actor's page and HTTP API")
	cmd.Flags().IntVar(&c.Seed, "seed", c.Seed, "lays out a new lab's world, 0 to 2147483647")
	cmd.Flags().IntVar(&c.Depth, "depth", c.Depth, "how many regions a new lab's world has, 2 to 6")
	cmd.Flags().StringVar(&c.Presentation, "presentation", c.Presentation, "what a new lab shows the Actor: disclosed or orders")
	cmd.RunE = a.run(func(ctx context.Context, _ []string) error {
		return a.launch(ctx, "defense", f, func(ctx context.Context, common lab.Common) (*server.Server, lab.Ready, error) {
			l, err := lab.StartDefense(ctx, lab.DefenseOptions{
				Common: common, ActorPort: int(actorPort),
				Seed: given(cmd, "seed", &c.Seed), Depth: given(cmd, "depth", &c.Depth),
				Presentation: given(cmd, "presentation", &c.Presentation),
			})
			if err != nil {
				return nil, lab.Ready{}, err
			}
			return l.Server, l.Ready(), nil
		})
	})
	return cmd
}

func (a *app) assistant() *cobra.Command {
	var (
		f    labFlags
		path string
	)
	cmd := &cobra.Command{
		Use: "assistant", Short: "Run the assistant lab: an agent investigates, and a person decides",
		Example: "  dungeonq assistant\n  dungeonq assistant --scenario examples/scenarios/quarantine.json", Args: cobra.NoArgs,
	}
	f.define(cmd, 4186, 4187)
	cmd.Flags().StringVar(&path, "scenario", "", "a new lab's scenario pack (default: a built-in one)")
	cmd.RunE = a.run(func(ctx context.Context, _ []string) (err error) {
		var analysis *scenario.Result
		if cmd.Flags().Changed("scenario") {
			if analysis, err = a.simulateFile(path); err != nil {
				return err
			}
		}
		return a.launch(ctx, "assistant", f, func(ctx context.Context, common lab.Common) (*server.Server, lab.Ready, error) {
			return lab.StartAssistant(ctx, common, analysis)
		})
	})
	return cmd
}
