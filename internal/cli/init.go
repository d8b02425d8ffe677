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
	"github.com/dungeonq/dungeonq/internal/install"
)

func (a *app) initialise() *cobra.Command {
	var f homeFlags
	cmd := &cobra.Command{
		Use: "init", Short: "Write a commented configuration to start from", Example: "  dungeonq init --data-dir data", Args: cobra.NoArgs,
	}
	f.define(cmd)
	cmd.RunE = a.run(func(context.Context, []string) error {
		path := cmp.Or(f.config, filepath.Join(f.dir, config.FileName))
		if err := install.Dir(f.dir).Prepare(); err != nil {
			return err
		}
		if err := writeTemplate(path); err != nil {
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

// writeTemplate writes the example configuration to a new file.
func writeTemplate(path string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return errUsage.Withf("%s exists, and was left as it is; edit it.", path)
	}
	if err != nil {
		return err
	}
	if _, err := file.Write(config.Template); err != nil {
		file.Close()
		return err
	}
	return file.Close()
}
