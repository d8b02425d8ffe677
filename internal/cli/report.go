package cli

import (
	"context"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/dungeonq/dungeonq/internal/audit/format"
	"github.com/dungeonq/dungeonq/internal/audit/report"
	"github.com/dungeonq/dungeonq/internal/base/disk"
	"github.com/dungeonq/dungeonq/internal/lab/evidence"
)

func (a *app) report() *cobra.Command {
	var out string
	cmd := &cobra.Command{
		Use: "report PATH", Short: "Make one self-contained page from an export, a proof, a world bundle or a study",
		Example: "  dungeonq report evidence --out report.html", Args: cobra.ExactArgs(1),
	}
	cmd.Flags().StringVar(&out, "out", "", "the HTML file to write")
	require(cmd, "out")
	cmd.RunE = a.run(func(_ context.Context, args []string) error {
		if holdsOtherContent(out) {
			return errUsage.Withf("%s exists and is not a report; give --out a new name.", out)
		}
		content, fault := report.Render(args[0], evidence.Kinds()...)
		if content == nil {
			return fault
		}
		if err := disk.Write(out, content); err != nil {
			return errUsage.Withf("%v; give --out a file that you can write.", err)
		}
		if fault != nil {
			if !a.json {
				a.say("Wrote %s, which says only that the evidence is not valid.", out)
			}
			return a.invalid(fault)
		}
		a.emit(struct {
			Out string `json:"out"`
		}{out}, func() { a.say("Wrote %s. It opens from disk.", out) })
		return nil
	})
	return cmd
}

// holdsOtherContent reports whether path is a file, of any size, that is neither
// empty nor an earlier report. A report's title is among its first lines.
func holdsOtherContent(path string) bool {
	f, err := os.Open(path)
	if err != nil {
		return false
	}
	defer f.Close()
	start, err := io.ReadAll(io.LimitReader(f, 64<<10))
	return err == nil && len(start) > 0 && !format.IsReport(start)
}
