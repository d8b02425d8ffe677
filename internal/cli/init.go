package cli

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/dungeonq/dungeonq/internal/config"
	"github.com/dungeonq/dungeonq/internal/server"
)

func (a *app) initialise() *cobra.Command {
	var f homeFlags
	cmd := &cobra.Command{
		Use: "init", Short: "Write a commented configuration to start from", Example: "  dungeonq init --data-dir data", Args: cobra.NoArgs,
	}
	f.define(cmd)
	cmd.RunE = a.run(func(context.Context, []string) error {
		path := cmp.Or(f.config, filepath.Join(f.dir, config.FileName))
		if err := server.Dir(f.dir).Prepare(); err != nil {
			return err
		}
		file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if errors.Is(err, fs.ErrExist) {
			return errUsage.Saying("%s exists, and was left as it is; edit it.", path)
		} else if err != nil {
			return err
		}
		_, err = file.Write(config.Template)
		if err := cmp.Or(err, file.Close()); err != nil {
			return err
		}
		a.emit(struct {
			Config string `json:"config"`
		}{path}, func() {
			a.say("Wrote %s. Add an alert channel there, then run:\n  %s serve %s", path, invocation(), f.String())
		})
		return nil
	})
	return cmd
}
