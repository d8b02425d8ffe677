package cli

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/dungeonq/dungeonq/internal/canon"
	"github.com/dungeonq/dungeonq/internal/page"
	"github.com/dungeonq/dungeonq/internal/study"
	"github.com/dungeonq/dungeonq/internal/study/trial"
)

func (a *app) study() *cobra.Command {
	var s trial.Study
	cmd := &cobra.Command{
		Use: "run PROTOCOL", Short: "Run a protocol, or resume it",
		Example: "  dungeonq study run examples/studies/attribution.yaml --out study", Args: cobra.ExactArgs(1),
	}
	cmd.Flags().StringVar(&s.Out, "out", "", "a new directory, or that of the study to resume")
	cmd.Flags().IntVar(&s.Parallel, "parallel", 4, "how many runs at once")
	require(cmd, "out")
	s.Ended = func(t *study.Transcript, done, total int) {
		switch {
		case a.json:
		case t.Problem != "":
			fmt.Fprintf(a.errs, "%d/%d: run %d, %s: %s\n", done, total, t.Run, t.Status, canon.Printable(t.Problem))
		case done == total || done%max(1, total/10) == 0:
			fmt.Fprintf(a.errs, "%d/%d\n", done, total)
		}
	}
	s.Invite = func(i trial.Invitation) {
		a.emit(i, func() {
			a.say("\nRun %d: %s\n  export DUNGEONQ_TOKEN=%s", i.Run, i.Task, i.Token)
			a.say("  dungeonq call %s --list\n  dungeonq call %[1]s TOOL JSON\n  dungeonq call %s study_next", i.URL, i.StudyURL)
		})
	}
	cmd.RunE = a.run(func(ctx context.Context, args []string) error {
		if s.Parallel < 1 || s.Parallel > 64 {
			return errUsage.Saying("--parallel must be from 1 to 64.")
		}
		slog.SetLogLoggerLevel(slog.LevelWarn) // each run's lab would announce its incident
		results, err := s.Run(ctx, args[0])
		if err == nil {
			a.emit(results, func() { a.sayStudy(results) })
		}
		return err
	})
	return group("study", "Measure whether a decoy deceives", cmd)
}

func (a *app) sayStudy(r study.Results) {
	for _, arm := range r.Arms {
		a.say("\n%s (%s): %s, %s", arm.Name, arm.Participant, page.Count(arm.Errors, "error"), page.Count(arm.Refusals, "refusal"))
		a.say("  %-20s %-8s %s", "ENDPOINT", "RUNS", "95% INTERVAL")
		for _, name := range slices.Sorted(maps.Keys(arm.Endpoints)) {
			p := arm.Endpoints[name]
			a.say("  %-20s %-8s %.2f to %.2f", name, fmt.Sprint(p.Count, "/", p.N), p.Low, p.High)
		}
	}
	a.say("\nGate, for %s: %s.", r.GateArm, r.Gate)
	if r.Gate == study.TooFewRuns {
		a.say("Fewer runs completed than gate.minRuns. Errors and refusals are not made up, so allow spare runs in a new study.")
	}
}
