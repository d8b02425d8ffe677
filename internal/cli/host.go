package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/dungeonq/dungeonq/internal/record"
	"github.com/dungeonq/dungeonq/internal/server"
)

// onHost makes cmd work on an existing installation, whether or not its server is running. None of these approves.
func (a *app) onHost(cmd *cobra.Command, do func(context.Context, *server.Installation, []string) error) *cobra.Command {
	var dir string
	cmd.Flags().StringVar(&dir, "data-dir", "", "the installation's data directory")
	require(cmd, "data-dir")
	if cmd.Args == nil {
		cmd.Args = cobra.NoArgs
	}
	cmd.RunE = a.run(func(ctx context.Context, args []string) error {
		i, err := server.Dir(dir).Open(ctx)
		if err != nil {
			return err
		}
		defer i.Close()
		return do(ctx, i, args)
	})
	return cmd
}

func (a *app) key() *cobra.Command {
	return a.onHost(&cobra.Command{
		Use: "key", Short: "Print the public key that verifies this installation's evidence", Example: "  dungeonq key --data-dir data > key.pem",
	}, func(_ context.Context, i *server.Installation, _ []string) error {
		key := record.Publish(i.Ring.Public())
		a.emit(key, func() { a.text(key.PublicKey) })
		return nil
	})
}
