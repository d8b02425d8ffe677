package cli

import (
	"context"
	"io"
	"net/url"
	"os"

	"github.com/spf13/cobra"

	"github.com/dungeonq/dungeonq/internal/observer"
	"github.com/dungeonq/dungeonq/internal/web"
)

func (a *app) observer() *cobra.Command {
	var (
		address, caFile, dir, keyFile string
		once, supervised              bool
	)
	cmd := &cobra.Command{
		Use: "observer", Short: "Witness a server's checkpoints and recompute its worlds; exit 1 on a rollback or fork",
		Example: "  DUNGEONQ_TOKEN=… dungeonq observer --url https://desk.example --data-dir observer", Args: cobra.NoArgs,
	}
	cmd.Flags().StringVar(&address, "url", "", "the Owner desk's address")
	cmd.Flags().StringVar(&caFile, "ca-file", "", "the authority that verifies it (default: the system's)")
	cmd.Flags().StringVar(&dir, "data-dir", "", "where the Observer keeps its own store")
	cmd.Flags().StringVar(&keyFile, "key", "", "the server's public key (default: the first that it shows)")
	cmd.Flags().BoolVar(&once, "once", false, "check what is there now, and exit")
	cmd.Flags().BoolVar(&supervised, "supervised", false, "exit when standard input closes")
	require(cmd, "url", "data-dir")
	cmd.RunE = a.run(func(ctx context.Context, _ []string) (err error) {
		if supervised {
			go func() {
				_, _ = io.Copy(io.Discard, os.Stdin) // any end of it means the same
				os.Exit(0)                           // its store is safe to leave at any point
			}()
		}
		u, err := url.Parse(address)
		if err != nil || u.Host == "" || !web.Private(u) {
			return errUsage.Saying("--url must be the desk's HTTPS address, such as https://desk.example.")
		}
		desk := web.Client{URL: u.Scheme + "://" + u.Host + "/api/v1"}
		if desk.Token, err = token(); err != nil {
			return err
		}
		if desk.HTTP, err = httpClient(caFile); err != nil {
			return err
		}
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return err
		}
		o, err := observer.Open(ctx, dir, desk)
		if err != nil {
			return err
		}
		defer o.Close()
		if key, err := readKey(given(cmd, "key", &keyFile)); err != nil {
			return err
		} else if key != nil {
			o.Trust(key)
		}
		if !once {
			return o.Follow(ctx)
		}
		report, err := o.CatchUp(ctx)
		if err == nil {
			a.emit(report, func() {
				a.say("The record holds: a log of %d entries witnessed, and %d world events recomputed.", report.Size, report.Events)
			})
		}
		return err
	})
	return cmd
}
