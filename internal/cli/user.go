package cli

import (
	"cmp"
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/dungeonq/dungeonq/internal/auth"
	"github.com/dungeonq/dungeonq/internal/server"
)

func (a *app) user() *cobra.Command {
	return group("user", "Recover an account from the host", a.onHost(&cobra.Command{
		Use: "recover [USERNAME]", Short: "Give a member a new password, and end their factors, sessions and approvals",
		Example: "  dungeonq user recover owner --data-dir data", Args: cobra.MaximumNArgs(1),
	}, checked(func(ctx context.Context, i *server.Installation, args []string) error {
		if len(args) == 0 {
			members, err := auth.Members(i.DB.Read(ctx))
			if members = slices.DeleteFunc(members, func(m auth.Member) bool {
				return m.Role != auth.Owner
			}); err != nil || len(members) != 1 {
				return cmp.Or(err, error(errUsage.Saying("there are several Owners; name the member to recover.")))
			}
			args = []string{members[0].Name}
		}
		password, err := i.People.Recover(ctx, auth.Host{}, args[0])
		if err == nil {
			a.emit(struct {
				Username string `json:"username"`
				Password string `json:"password"`
			}{args[0], password.Reveal()}, func() {
				a.say("The new password of %s is %s\nSign in and set up a second factor now. This is journaled and alerted.",
					args[0], password.Reveal())
			})
		}
		return err
	})))
}
