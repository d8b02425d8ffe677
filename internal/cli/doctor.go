package cli

import (
	"context"
	"fmt"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/dungeonq/dungeonq/internal/server"
)

func (a *app) doctor() *cobra.Command {
	var (
		dir                         string
		webPort, actorPort, mcpPort uint16
	)
	cmd := &cobra.Command{
		Use: "doctor", Short: "Check the ports, the clock and an installation, and say how to mend each fault",
		Example: "  dungeonq doctor\n  dungeonq doctor --data-dir lab", Args: cobra.NoArgs,
	}
	cmd.Flags().StringVar(&dir, "data-dir", "", "the installation to check, running or not (default: only ports and clock)")
	cmd.Flags().Uint16Var(&webPort, "web-port", 4196, "the Owner's HTTPS port")
	cmd.Flags().Uint16Var(&actorPort, "actor-port", 4197, "the port of the Actor's page and HTTP API")
	cmd.Flags().Uint16Var(&mcpPort, "mcp-port", 4198, "the MCP port")
	cmd.RunE = a.run(func(ctx context.Context, _ []string) (err error) {
		if cmd.Flags().Changed("data-dir") { // an unset shell variable must not pass for a healthy installation
			if dir, err = filepath.Abs(dir); err != nil {
				return err
			}
		}
		port := func(n uint16, flag string) server.Address {
			return server.Address{HostPort: fmt.Sprint("127.0.0.1:", n), Setting: flag}
		}
		ports := []server.Address{port(webPort, "--web-port"), port(actorPort, "--actor-port"), port(mcpPort, "--mcp-port")}
		d, err := server.Diagnose(ctx, server.Dir(dir), ports, time.Now)
		if err != nil {
			return err
		}
		a.emit(d, func() {
			for _, c := range d.Checks {
				if c.OK {
					a.say("ok    %-12s %s", c.Name, c.Detail)
				} else {
					a.say("FAIL  %-12s %s\n      %-12s %s", c.Name, c.Detail, "remedy:", c.Remedy)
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
