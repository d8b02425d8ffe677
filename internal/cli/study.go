package cli

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/dungeonq/dungeonq/internal/base/text"
	"github.com/dungeonq/dungeonq/internal/lab/study"
	"github.com/dungeonq/dungeonq/internal/lab/study/trial"
)

func (a *app) study() *cobra.Command {
	var opts trial.Options
	cmd := &cobra.Command{
		Use: "run PROTOCOL", Short: "Run a protocol, or resume it",
		Example: "  dungeonq study run examples/studies/attribution.yaml --out study", Args: cobra.ExactArgs(1),
	}
	cmd.Flags().StringVar(&opts.Out, "out", "", "a new directory, or that of the study to resume")
	cmd.Flags().IntVar(&opts.Parallel, "parallel", 4, "how many runs at once")
	require(cmd, "out")
	cmd.RunE = a.run(func(ctx context.Context, args []string) error {
		if opts.Parallel < 1 || opts.Parallel > 64 {
			return errUsage.Withf("--parallel must be from 1 to 64.")
		}
		slog.SetLogLoggerLevel(slog.LevelWarn) // each run's lab would announce its incident
		results, err := trial.Run(ctx, args[0], opts, studyReporter{a})
		if err != nil {
			return err
		}
		a.emit(results, func() { a.sayStudy(results) })
		return nil
	})
	return group("study", "Measure whether a decoy deceives", cmd)
}

// A studyReporter prints a study's progress and invitations.
type studyReporter struct{ *app }

// RunEnded reports every run that had a problem, and otherwise each tenth of the study.
func (r studyReporter) RunEnded(t *study.Transcript, done, total int) {
	if r.json {
		return
	}
	if t.Problem != "" {
		fmt.Fprintf(r.errs, "%d/%d: run %d, %s: %s\n", done, total, t.Run, t.Status, text.Printable(t.Problem))
	} else if done == total || done%max(1, total/10) == 0 {
		fmt.Fprintf(r.errs, "%d/%d\n", done, total)
	}
}

// Invite prints the commands with which a person takes part in a run.
func (r studyReporter) Invite(i trial.Invitation) {
	r.emit(i, func() {
		r.say("\nRun %d: %s\n  export DUNGEONQ_TOKEN=%s", i.Run, i.Task, i.Token)
		r.say("  dungeonq call %s --list\n  dungeonq call %[1]s TOOL JSON\n  dungeonq call %s study_next", i.URL, i.StudyURL)
	})
}

func (a *app) sayStudy(r study.Results) {
	for _, arm := range r.Arms {
		a.say("\n%s (%s): %s, %s", arm.Name, arm.Participant, text.Count(arm.Errors, "error"), text.Count(arm.Refusals, "refusal"))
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
