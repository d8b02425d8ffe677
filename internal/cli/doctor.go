package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/dungeonq/dungeonq/internal/config"
	"github.com/dungeonq/dungeonq/internal/server"
)

func (a *app) doctor() *cobra.Command {
	var (
		f                           homeFlags
		webPort, actorPort, mcpPort uint16
	)
	cmd := &cobra.Command{
		Use: "doctor", Short: "Check the ports, the clock and an installation, and say how to mend each fault",
		Example: "  dungeonq doctor\n  dungeonq doctor --data-dir lab", Args: cobra.NoArgs,
	}
	cmd.Flags().StringVar(&f.dir, "data-dir", "", "the installation to check, running or not (default: only ports and clock)")
	cmd.Flags().StringVar(&f.config, "config", "", "its configuration, if that is not in the directory")
	cmd.Flags().Uint16Var(&webPort, "web-port", 4196, "the Owner's HTTPS port")
	cmd.Flags().Uint16Var(&actorPort, "actor-port", 4197, "the port of the Actor's page and HTTP API")
	cmd.Flags().Uint16Var(&mcpPort, "mcp-port", 4198, "the MCP port")
	cmd.RunE = a.run(func(ctx context.Context, _ []string) (err error) {
		port := func(n uint16, flag string) config.Listener {
			return config.Listener{HostPort: fmt.Sprint("127.0.0.1:", n), Setting: flag}
		}
		var home server.Home
		var c *config.Config
		ports := []config.Listener{port(webPort, "--web-port"), port(actorPort, "--actor-port"), port(mcpPort, "--mcp-port")}
		if cmd.Flags().Changed("data-dir") || f.config != "" { // an unset shell variable must not pass for a healthy installation
			if home, c, err = f.home(); err != nil {
				return err
			}
		}
		d, err := server.Diagnose(ctx, home, c, ports, time.Now)
		if err != nil {
			return err
		}
		a.emit(d, func() {
			for _, c := range d.Checks {
				a.say("%-5s %-13s %s", verdict(c.OK), c.Name, c.Detail)
				if !c.OK {
					a.say("      %-13s %s", "remedy:", c.Remedy)
				}
			}
		})
		if !d.Healthy {
			return exitStatus(1)
		}
		return nil
	})
	return cmd
}
