package cli

import (
	"context"
	"io"
	"net/url"
	"os"

	"github.com/spf13/cobra"

	"github.com/dungeonq/dungeonq/internal/audit/observer"
	"github.com/dungeonq/dungeonq/internal/base/web"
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
	cmd.RunE = a.run(func(ctx context.Context, _ []string) error {
		if supervised {
			go func() {
				_, _ = io.Copy(io.Discard, a.in) // An error means that the parent is gone, as the end of the input does.
				os.Exit(0)                       // The Observer's database survives an exit at any point.
			}()
		}
		u, err := url.Parse(address)
		if err != nil || u.Host == "" || !web.IsSecureURL(u) {
			return errUsage.Withf("--url must be the desk's HTTPS address, such as https://desk.example.")
		}
		desk := web.Client{URL: u.Scheme + "://" + u.Host + "/api/v1"}
		if desk.Token, err = tokenFromEnvironment(); err != nil {
			return err
		}
		if desk.HTTP, err = httpClient(caFile); err != nil {
			return err
		}
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return err
		}
		key, err := a.readKey(given(cmd, "key", &keyFile))
		if err != nil {
			return err
		}
		o, err := observer.Open(ctx, dir, desk, key)
		if err != nil {
			return err
		}
		defer o.Close()
		if !once {
			return o.Follow(ctx)
		}
		report, err := o.CatchUp(ctx)
		if err != nil {
			return err
		}
		a.emit(report, func() {
			a.say("The record holds: a log of %d entries witnessed, and %d world events recomputed.", report.Size, report.Events)
		})
		return nil
	})
	return cmd
}
