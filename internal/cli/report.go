package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/dungeonq/dungeonq/internal/disk"
	"github.com/dungeonq/dungeonq/internal/evidence"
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
		if old, err := readInput(out); err == nil && len(old) > 0 && !evidence.IsReport(old) {
			return errUsage.Saying("%s exists and is not a report; give --out a new name.", out)
		}
		content, fault := evidence.Render(args[0])
		if content == nil {
			return fault
		}
		if err := disk.Write(out, content); err != nil {
			return errUsage.Saying("%v; give --out a file that you can write.", err)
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
