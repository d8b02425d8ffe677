package cli

import (
	"cmp"
	"context"
	"log/slog"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/dungeonq/dungeonq/internal/disk"
	"github.com/dungeonq/dungeonq/internal/server"
)

func (a *app) serve() *cobra.Command {
	var f homeFlags
	cmd := &cobra.Command{
		Use: "serve", Short: "Run the server, with real decoys, alerts and targets",
		Example: "  dungeonq init --data-dir data\n  dungeonq serve --data-dir data", Args: cobra.NoArgs,
	}
	f.define(cmd)
	cmd.RunE = a.run(func(ctx context.Context, _ []string) error {
		slog.SetDefault(slog.New(slog.NewJSONHandler(a.errs, nil)))
		dir, c, err := f.load()
		if err != nil {
			return err
		}
		program, errProgram := os.Executable()
		plan, err := server.Live(dir, c, program)
		if err := cmp.Or(err, errProgram); err != nil {
			return err
		}
		s, err := server.Start(context.WithoutCancel(ctx), plan) // so that a password that was made is also shown
		if err != nil {
			return err
		}
		defer s.Close()
		ready, passwordFile := s.Ready(plan.OwnerName, "/"), ""
		if ready.Owner.Password != "" && !a.json && !term.IsTerminal(int(os.Stdout.Fd())) { // the output is a service's log
			passwordFile = dir.Path("first-password")
			if err := disk.Write(passwordFile, []byte(ready.Owner.Password+"\n")); err != nil {
				return err
			}
			ready.Owner.Password = ""
		}
		a.emit(ready, func() {
			a.announce(ready)
			if passwordFile != "" {
				a.say("\nThe first password is in %s. Read it, then delete that file.", passwordFile)
			}
			a.say("\nPlant a decoy, and print each MCP client's configuration for it, with:\n  %s decoy add NAME %s",
				invocation(), f.String())
		})
		if len(plan.Channels) == 0 {
			slog.Warn("no alert channel is configured, so nobody will be told of a contact")
		}
		return s.Wait(ctx)
	})
	return cmd
}
