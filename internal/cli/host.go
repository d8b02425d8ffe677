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

func (a *app) onHost(cmd *cobra.Command, do hostCommand) *cobra.Command {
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
		i, err := home.Open(ctx)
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
		return do(ctx, i, args)
	}
}
