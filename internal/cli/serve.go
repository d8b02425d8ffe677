package cli

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/dungeonq/dungeonq/internal/base/disk"
	"github.com/dungeonq/dungeonq/internal/lab"
	"github.com/dungeonq/dungeonq/internal/lab/simulate"
	"github.com/dungeonq/dungeonq/internal/respond/assistant"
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
		program, err := os.Executable()
		if err != nil {
			return fmt.Errorf("find this program's own file: %w", err)
		}
		plan, err := server.Live(dir, c, registry(), program)
		if err != nil {
			return err
		}
		plan.ExtendAssistant = assistant.Extension{Tools: []assistant.Tool{simulate.Tool()}}
		// A signal does not interrupt the start. The first password would otherwise be stored but never shown.
		s, err := server.Start(context.WithoutCancel(ctx), plan)
		if err != nil {
			return err
		}
		defer s.Close()
		ready := s.Ready(plan.OwnerName, "/")
		// Output that is neither JSON nor a terminal is probably a service's log, which must not hold the password.
		var passwordFile string
		if ready.Owner.Password != "" && !a.json && !isTerminal(a.out) {
			passwordFile = dir.Path("first-password")
			if err := disk.Write(passwordFile, []byte(ready.Owner.Password+"\n")); err != nil {
				return err
			}
			ready.Owner.Password = ""
		}
		a.emit(ready, func() {
			a.announce(lab.Ready{Ready: ready})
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

func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}
