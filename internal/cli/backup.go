package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/dungeonq/dungeonq/internal/server"
)

const (
	afterBackup  = "It leaves out the key file and the configuration. Keep the key safe, and apart: nothing restores without it."
	afterRestore = "Sessions, approvals, invitations, recovery codes and assistants' and Observers' tokens have ended. " +
		"Members, passwords and decoys are as they were in the backup, so review them. The server reads each target back when it starts."
)

type fileDone struct {
	File string `json:"file"`
	Note string `json:"note"`
}

func (a *app) backup() *cobra.Command {
	var out string
	cmd := a.onHost(&cobra.Command{
		Use: "backup", Short: "Copy the database to a new file, while the server runs",
		Example: "  dungeonq backup --data-dir data --out monday.db",
	}, func(ctx context.Context, i *server.Installation, _ []string) error {
		if err := i.Backup(ctx, out); err != nil {
			return err
		}
		a.emit(fileDone{out, afterBackup}, func() { a.say("Wrote %s. %s", out, afterBackup) })
		return nil
	})
	cmd.Flags().StringVar(&out, "out", "", "the new file")
	require(cmd, "out")
	return cmd
}

func (a *app) restore() *cobra.Command {
	var f homeFlags
	cmd := &cobra.Command{
		Use: "restore FILE", Short: "Replace a stopped installation's database with a backup",
		Example: "  dungeonq restore monday.db --data-dir data", Args: cobra.ExactArgs(1),
	}
	f.define(cmd)
	cmd.RunE = a.run(func(ctx context.Context, args []string) error {
		home, _, err := f.home()
		if err != nil {
			return err
		}
		if err := home.Restore(ctx, args[0]); err != nil {
			return err
		}
		a.emit(fileDone{args[0], afterRestore}, func() { a.say("Restored %s. %s", args[0], afterRestore) })
		return nil
	})
	return cmd
}
