package cli

import (
	"cmp"
	"context"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/dungeonq/dungeonq/internal/canon"
	"github.com/dungeonq/dungeonq/internal/config"
	"github.com/dungeonq/dungeonq/internal/server"
)

// homeFlags find an installation and its configuration.
type homeFlags struct{ dir, config string }

func (f *homeFlags) define(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.dir, "data-dir", "", "the installation's data directory")
	cmd.Flags().StringVar(&f.config, "config", "", "its configuration (default: "+config.FileName+" in that directory)")
	require(cmd, "data-dir")
}

// String repeats the flags, for a command that a person will paste.
func (f *homeFlags) String() string {
	if f.config != "" {
		return "--data-dir " + canon.ShellWord(f.dir) + " --config " + canon.ShellWord(f.config)
	}
	return "--data-dir " + canon.ShellWord(f.dir)
}

func (f *homeFlags) load() (server.Dir, *config.Config, error) {
	if f.dir == "" {
		return "", nil, errUsage.Saying("--data-dir is empty or missing; name a directory.")
	}
	dir, errDir := filepath.Abs(f.dir)
	c, err := config.Load(f.dir, f.config)
	return server.Dir(dir), c, cmp.Or(errDir, err)
}

func (f *homeFlags) home() (server.Home, *config.Config, error) {
	dir, c, err := f.load()
	if err != nil {
		return server.Home{}, nil, err
	}
	home, err := dir.Configured(c)
	return home, c, err
}

// A hostCommand works on an existing installation, whether or not its server is running. None approves.
type hostCommand func(ctx context.Context, i *server.Installation, args []string) error

// onHost sets up a command that needs the live database, and so refuses one that awaits an upgrade.
func (a *app) onHost(cmd *cobra.Command, do hostCommand) *cobra.Command {
	return a.withInstallation(cmd, server.Home.Open, do)
}

// readingOnHost sets up a command that only reads, and so also works on an older release's database.
func (a *app) readingOnHost(cmd *cobra.Command, do hostCommand) *cobra.Command {
	return a.withInstallation(cmd, server.Home.OpenToRead, do)
}

func (a *app) withInstallation(
	cmd *cobra.Command, open func(server.Home, context.Context) (*server.Installation, error), do hostCommand,
) *cobra.Command {
	var f homeFlags
	f.define(cmd)
	if cmd.Args == nil {
		cmd.Args = cobra.NoArgs
	}
	cmd.RunE = a.run(func(ctx context.Context, args []string) error {
		home, _, err := f.home()
		if err != nil {
			return err
		}
		i, err := open(home, ctx)
		if err != nil {
			return err
		}
		defer i.Close()
		return do(ctx, i, args)
	})
	return cmd
}

// checked is for a command that writes: like a server, it does not write over a log that was altered.
func checked(do hostCommand) hostCommand {
	return func(ctx context.Context, i *server.Installation, args []string) error {
		if err := i.Notary.Check(i.DB.Read(ctx)); err != nil {
			return err
		}
		if err := do(ctx, i, args); err != nil {
			return err
		}
		// No server may be running to sign the change, and a restore carries over a new
		// password only if it is signed. The change is committed even if this fails.
		_, _ = i.Notary.Sign(ctx)
		return nil
	}
}
