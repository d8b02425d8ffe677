package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dungeonq/dungeonq/internal/govern"
	"github.com/dungeonq/dungeonq/internal/secret"
	"github.com/dungeonq/dungeonq/internal/server"
	"github.com/dungeonq/dungeonq/internal/target"
	"github.com/dungeonq/dungeonq/internal/target/rotation"
)

type targetReport struct {
	Target string                `json:"target"`
	OK     bool                  `json:"ok"`
	Checks []target.Precondition `json:"checks"`
	Notes  []string              `json:"notes"`
}

func (a *app) target() *cobra.Command {
	var f homeFlags
	cmd := &cobra.Command{
		Use: "check [NAME]", Short: "Try every precondition of a rotation, and change nothing",
		Example: "  dungeonq target check orders-db --data-dir data", Args: cobra.MaximumNArgs(1),
	}
	f.define(cmd)
	cmd.RunE = a.run(func(ctx context.Context, args []string) error {
		home, c, err := f.home()
		if err != nil {
			return err
		}
		targets, synthetic, err := c.LoadTargets()
		if err != nil {
			return err
		}
		var reports []targetReport
		for _, t := range synthetic {
			reports = append(reports, targetReport{Target: t.Name, Notes: []string{"It is synthetic, so there is nothing to check."}})
		}
		targets = slices.DeleteFunc(targets, func(t *rotation.Target) bool { return len(args) > 0 && t.Name != args[0] })
		inspected, err := inspectTargets(ctx, home, targets)
		if err != nil {
			return err
		}
		reports = append(reports, inspected...)
		return a.sayTargets(slices.DeleteFunc(reports, func(r targetReport) bool { return len(args) > 0 && r.Target != args[0] }))
	})
	return group("target", "Check what is protected", cmd)
}

// inspectTargets also works before the first start, when there is no record of any secret.
func inspectTargets(ctx context.Context, home server.Home, targets []*rotation.Target) ([]targetReport, error) {
	known := func(string) target.KnownSecrets { return noKnownSecrets{} }
	var revived []govern.Revival
	i, err := home.OpenToRead(ctx)
	if err == nil {
		defer i.Close()
		control := i.NewControl("")
		for _, t := range targets {
			control.Targets[t.Name] = t
		}
		known = control.KnownSecrets
		revived, err = control.Recheck(ctx)
	}
	if err != nil && !errors.Is(err, server.ErrNoInstall) {
		return nil, err
	}
	var reports []targetReport
	for _, t := range targets {
		r := targetReport{Target: t.Name, Checks: t.Inspect(ctx, known(t.Name)), Notes: t.Preview(ctx)}
		for _, v := range revived {
			if v.Target == t.Name {
				live := fmt.Errorf("one is live again at %s; mend any other failure, and rotate again", strings.Join(v.Routes, ", "))
				r.Checks = append(r.Checks, target.Advise("replaced secrets stay dead", live))
			}
		}
		reports = append(reports, r)
	}
	return reports, nil
}

// noKnownSecrets stands in for the database before there is one.
type noKnownSecrets struct{}

func (noKnownSecrets) Contains(context.Context, secret.Value) (bool, error) { return false, nil }

func (noKnownSecrets) Add(context.Context, secret.Value) error { return nil }

func (a *app) sayTargets(reports []targetReport) (status error) {
	if len(reports) == 0 {
		return govern.ErrNoTarget.Saying("the configuration has no such target; add it under targets.")
	}
	for _, r := range reports {
		if r.OK = !slices.ContainsFunc(r.Checks, func(p target.Precondition) bool { return !p.OK }); !r.OK {
			status = exitStatus(1)
		}
		a.emit(r, func() {
			a.say("%s", r.Target)
			for _, p := range r.Checks {
				a.say("  %-5s %s", verdict(p.OK), strings.TrimSuffix(p.Name+": "+p.Detail, ": "))
			}
			for _, note := range r.Notes {
				a.say("  %s", note)
			}
		})
	}
	return status
}
