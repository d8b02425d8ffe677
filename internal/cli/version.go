package cli

import (
	"cmp"
	"context"
	"runtime/debug"

	"github.com/spf13/cobra"
)

// version is set by the release build.
var version string

func (a *app) version() *cobra.Command {
	return &cobra.Command{
		Use: "version", Short: "Print the version", Example: "  dungeonq version", Args: cobra.NoArgs,
		RunE: a.run(func(context.Context, []string) error {
			v := struct {
				Version string `json:"version"`
				Go      string `json:"go"`
			}{Version: version}
			if info, ok := debug.ReadBuildInfo(); ok {
				v.Version = cmp.Or(version, info.Main.Version)
				v.Go = info.GoVersion
			}
			a.emit(v, func() { a.say("dungeonq %s (%s)", v.Version, v.Go) })
			return nil
		}),
	}
}
