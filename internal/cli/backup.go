package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/dungeonq/dungeonq/internal/install"
	"github.com/dungeonq/dungeonq/internal/install/carryover"
)

const (
	afterBackup  = "It leaves out the key file and the configuration. Keep the key safe, and apart: nothing restores without it."
	afterRestore = "Sessions, approvals, invitations, recovery codes and assistants' and Observers' tokens have ended. " +
		"Review the members and any later changes before you start the server, which sends the alert and reads each target back."
)

type fileDone struct {
	File string `json:"file"`
	Note string `json:"note"`
}

func (a *app) backup() *cobra.Command {
	var (
		f   homeFlags
		out string
	)
	cmd := &cobra.Command{
		Use: "backup", Short: "Copy the database to a new file, while the server runs",
		Example: "  dungeonq backup --data-dir data --out monday.db", Args: cobra.NoArgs,
	}
	f.define(cmd)
	cmd.Flags().StringVar(&out, "out", "", "the new file")
	require(cmd, "out")
	cmd.RunE = a.run(func(ctx context.Context, _ []string) error {
		home, _, err := f.home()
		if err != nil {
			return err
		}
		if err := home.Backup(ctx, out); err != nil {
			return err
		}
		a.emit(fileDone{out, afterBackup}, func() { a.say("Wrote %s. %s", out, afterBackup) })
		return nil
	})
	return cmd
}

func (a *app) restore() *cobra.Command {
	var (
		f       homeFlags
		options install.RestoreOptions
	)
	cmd := &cobra.Command{
		Use: "restore FILE", Short: "Replace a stopped installation's database with a backup",
		Example: "  dungeonq restore monday.db --data-dir data", Args: cobra.ExactArgs(1),
	}
	f.define(cmd)
	cmd.Flags().BoolVar(&options.NoCarryOver, "no-carry-over", false,
		"leave members and decoys as the backup has them, and only list the later changes")
	cmd.RunE = a.run(func(ctx context.Context, args []string) error {
		home, _, err := f.home()
		if err != nil {
			return err
		}
		options.File = args[0]
		report, err := home.Restore(ctx, registry().Decoys, options)
		if err != nil {
			return err
		}
		a.emit(struct {
			fileDone
			install.RestoreReport
		}{fileDone{options.File, afterRestore}, report}, func() { a.sayRestored(options.File, report) })
		return nil
	})
	return cmd
}

func (a *app) sayRestored(file string, report install.RestoreReport) {
	a.say("Restored %s. %s", file, afterRestore)
	if report.Replaced != "" {
		a.say("The replaced database is kept as %s.", report.Replaced)
	}
	a.sayChanges("These later changes were carried over. If you do not recognise one, restore again with --no-carry-over:",
		report.CarriedOver)
	a.sayChanges("These differences were left out. Repeat any that were yours; `dungeonq user recover` replaces a password:",
		report.LeftOut)
	for _, warning := range report.Warnings {
		a.say("\nWarning: %s", warning)
	}
	if report.Unreadable != "" {
		a.say("\nThe replaced database could not be read: %s.", report.Unreadable)
		a.say("Repeat any planting, revocation, removal or change of password that was made since the backup.")
		a.say("These members were brought back:")
	} else {
		a.say("\nThese members can sign in:")
	}
	for _, m := range report.Members {
		a.say("  %s", m.String())
	}
}

func (a *app) sayChanges(heading string, changes []carryover.Change) {
	if len(changes) > 0 {
		a.say("\n%s", heading)
	}
	for _, c := range changes {
		a.say("  %s", c.String())
	}
}
