package cli

import (
	"cmp"
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dungeonq/dungeonq/internal/auth"
	"github.com/dungeonq/dungeonq/internal/decoy"
	"github.com/dungeonq/dungeonq/internal/page"
	"github.com/dungeonq/dungeonq/internal/plant"
	"github.com/dungeonq/dungeonq/internal/server"
	"github.com/dungeonq/dungeonq/internal/store"
)

func (a *app) decoy() *cobra.Command {
	return group("decoy", "Plant, list, try and revoke decoys, also while the server runs",
		a.decoyAdd(), a.decoyList(), a.decoyTest(), a.decoyRevoke())
}

func (a *app) decoyAdd() *cobra.Command {
	var (
		s         plant.Spec
		inventory string
	)
	cmd := &cobra.Command{
		Use: "add NAME", Short: "Make a decoy and print its bait, or load an inventory", Args: cobra.MaximumNArgs(1),
		Example: "  dungeonq decoy add ci-runner --data-dir data --theme billing --host ci-7 --guards orders-db\n" +
			"  dungeonq decoy add --csv decoys.csv --data-dir data",
	}
	flags := cmd.Flags()
	flags.StringVar((*string)(&s.Kind), "kind", "mcp", "mcp, canarytokens or opencanary")
	flags.StringVar(&s.Theme, "theme", "", "orders (the default), billing, hr, cloud or one of your own")
	flags.StringSliceVar(&s.Guards, "guards", nil, "the targets to propose rotating when it is used")
	flags.StringVar(&s.Labels.Host, "host", "", "label: the machine that the bait is on")
	flags.StringVar(&s.Labels.Person, "person", "", "label: whose it is")
	flags.StringVar(&s.Labels.Path, "path", "", "label: the file that it is in")
	flags.BoolVar(&s.AlertOnConnect, "alert-on-connect", false, "alert even when something only connects")
	flags.StringVar(&inventory, "csv", "", "an inventory, which can be loaded again safely")
	for _, flag := range []string{"kind", "theme", "guards", "host", "person", "path", "alert-on-connect"} {
		cmd.MarkFlagsMutuallyExclusive("csv", flag)
	}
	return a.onHost(cmd, checked(func(ctx context.Context, i *server.Installation, args []string) error {
		if (inventory == "") == (len(args) == 0) {
			return errUsage.Saying("give either a name or --csv.")
		} else if inventory != "" {
			return a.loadInventory(ctx, i, inventory)
		}
		s.Name = args[0]
		bait, err := i.Planter.Add(ctx, auth.Host{}, s)
		if err == nil {
			a.emit(bait, func() { a.sayBait(bait) })
		}
		return err
	}))
}

func (a *app) sayBait(b plant.Bait) {
	if b.Kind != decoy.MCP {
		a.say("Give %s this webhook address. It is the secret:\n  %s", b.Kind, b.URL)
		return
	}
	a.say("Planted %s. Leave one of these where an intruder would look, and your own agents do not load it.", b.Name)
	a.saySnippets(b.Files)
}

func (a *app) loadInventory(ctx context.Context, i *server.Installation, path string) error {
	file, err := readInput(path)
	if err != nil {
		return err
	}
	baits, err := i.Planter.Load(ctx, auth.Host{}, file)
	table(a, baits, "NAME\tSTATUS\tURL\tTOKEN", func(b plant.Bait) []string { return []string{b.Name, b.Status, b.URL, b.Token} })
	return err
}

func (a *app) decoyList() *cobra.Command {
	return a.readingOnHost(&cobra.Command{Use: "list", Short: "List the decoys", Example: "  dungeonq decoy list --data-dir data"},
		func(ctx context.Context, i *server.Installation, _ []string) error {
			var all []decoy.Decoy
			for next := (store.Page{Limit: 500}); ; next.Before = all[len(all)-1].Sequence {
				more, err := decoy.List(i.DB.Read(ctx), next)
				if err != nil {
					return err
				}
				if len(more) == 0 {
					break
				}
				all = append(all, more...)
			}
			if len(all) == 0 && !a.json {
				a.say("There are no decoys. Make one with `dungeonq decoy add`.")
			}
			table(a, all, "NAME\tKIND\tSTATE\tGUARDS\tHOST\tPERSON\tPATH", func(d decoy.Decoy) []string {
				kind, state := cmp.Or(d.Theme, string(d.Kind)), strings.ToLower(page.Words(d.State()))
				return []string{d.Name, kind, state, strings.Join(d.Guards, ","), d.Labels.Host, d.Labels.Person, d.Labels.Path}
			})
			return nil
		})
}

func (a *app) decoyTest() *cobra.Command {
	var caFile string
	cmd := &cobra.Command{
		Use: "test NAME", Short: "Use a decoy at its public address, without opening an incident",
		Example: "  dungeonq decoy test ci-runner --data-dir data", Args: cobra.ExactArgs(1),
	}
	cmd.Flags().StringVar(&caFile, "ca-file", "", "the authority that verifies that address (default: the system's)")
	return a.onHost(cmd, func(ctx context.Context, i *server.Installation, args []string) error {
		client, err := httpClient(caFile)
		if err != nil {
			return err
		}
		bait, call, err := i.Planter.Test(ctx, args[0], client)
		if err == nil {
			a.emit(struct {
				Name   string `json:"name"`
				OK     bool   `json:"ok"`
				Source string `json:"source"`
			}{bait.Name, true, call.Source}, func() {
				a.say("%s answered, and recorded the call as from %s. No incident was opened.", bait.Name, call.Source)
			})
		}
		return err
	})
}

func (a *app) decoyRevoke() *cobra.Command {
	return a.onHost(&cobra.Command{
		Use: "revoke NAME", Short: "End a decoy; its record stays",
		Example: "  dungeonq decoy revoke ci-runner --data-dir data", Args: cobra.ExactArgs(1),
	}, checked(func(ctx context.Context, i *server.Installation, args []string) error {
		d, err := i.Planter.Revoke(ctx, auth.Host{}, args[0])
		if err == nil {
			a.emit(d, func() { a.say("%s is revoked. Its token is now refused like any other.", d.Name) })
		}
		return err
	}))
}
