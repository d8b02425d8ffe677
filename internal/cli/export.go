package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dungeonq/dungeonq/internal/canon"
	"github.com/dungeonq/dungeonq/internal/evidence"
	"github.com/dungeonq/dungeonq/internal/incident"
	"github.com/dungeonq/dungeonq/internal/page"
	"github.com/dungeonq/dungeonq/internal/record"
	"github.com/dungeonq/dungeonq/internal/server"
	"github.com/dungeonq/dungeonq/internal/store"
)

func (a *app) export() *cobra.Command {
	var (
		e   evidence.Export
		out string
	)
	cmd := &cobra.Command{
		Use: "export", Short: "Write signed evidence of one incident, or of everything",
		Example: "  dungeonq export --data-dir data --out evidence",
	}
	cmd.Flags().StringVar(&out, "out", "", "a new directory for the evidence")
	cmd.Flags().StringVar(&e.Incident, "incident", "", "export only this incident")
	cmd.Flags().BoolVar(&e.Arguments, "arguments", false, "include the calls' arguments, which may hold real data")
	require(cmd, "out")
	return a.readingOnHost(cmd, func(ctx context.Context, i *server.Installation, _ []string) error {
		if cmd.Flags().Changed("incident") && e.Incident == "" { // an unset shell variable must not export everything
			return errUsage.Saying("--incident is empty; name one, or leave the flag out to export everything.")
		}
		e.Notary = i.Notary
		tally, err := e.ToDirectory(ctx, out)
		if errors.Is(err, incident.ErrUnknown) {
			return noSuchIncident(i.DB.Read(ctx))
		} else if err != nil {
			return err
		}
		a.emit(struct {
			Out string `json:"out"`
			evidence.Tally
		}{out, tally}, func() {
			a.say("Exported %s, %s and %s. Check it with:\n  %s key --data-dir %s > key.pem\n  %[4]s verify %[6]s --key key.pem",
				page.Count(tally.Incidents, "incident"), page.Count(tally.Calls, "call"), page.Count(tally.Receipts, "receipt"),
				invocation(), canon.ShellWord(string(i.Dir)), canon.ShellWord(out))
		})
		return nil
	})
}

func noSuchIncident(r store.Reader) error {
	latest, err := incident.List(r, store.Page{Limit: 5})
	if err != nil || len(latest) == 0 {
		return cmp.Or(err, error(incident.ErrUnknown.Saying("there has been no incident; leave --incident out.")))
	}
	var ids []string
	for _, i := range latest {
		ids = append(ids, fmt.Sprintf("%s (%s)", i.ID, i.Decoy))
	}
	return incident.ErrUnknown.Saying("no incident has this id; the latest are %s.", strings.Join(ids, ", "))
}

func (a *app) key() *cobra.Command {
	return a.readingOnHost(&cobra.Command{
		Use: "key", Short: "Print the public key that verifies this installation's evidence",
		Example: "  dungeonq key --data-dir data > key.pem",
	}, func(_ context.Context, i *server.Installation, _ []string) error {
		key := record.Publish(i.Ring.Public())
		a.emit(key, func() { a.text(key.PublicKey) })
		return nil
	})
}
