package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dungeonq/dungeonq/internal/base/mcpclient"
	"github.com/dungeonq/dungeonq/internal/base/secret"
	"github.com/dungeonq/dungeonq/internal/server"
)

// A clientChoice is the value of --mcp-config.
type clientChoice string

func (c *clientChoice) define(cmd *cobra.Command) {
	cmd.Flags().Var(c, "mcp-config", "also print an MCP client's configuration: "+strings.Join(mcpclient.Clients, ", ")+" or all")
}

func (c *clientChoice) String() string { return string(*c) }

func (*clientChoice) Type() string { return "client" }

func (c *clientChoice) Set(name string) error {
	if name != "all" && !slices.Contains(mcpclient.Clients, name) {
		return fmt.Errorf("choose %s or all", strings.Join(mcpclient.Clients, ", "))
	}
	*c = clientChoice(name)
	return nil
}

// snippets returns each chosen client's configuration for an endpoint. Clients that use stdio run `program connect`.
func (c *clientChoice) snippets(name, program string, e server.Endpoint) []mcpclient.Snippet {
	all := mcpclient.Setup{Name: name, URL: e.URL, Token: secret.New(e.Token), Stdio: mcpclient.Entry{
		Command: program, Args: []string{"connect", e.URL}, Env: map[string]string{"DUNGEONQ_TOKEN": e.Token},
	}}.Snippets()
	return slices.DeleteFunc(all, func(s mcpclient.Snippet) bool { return *c != "all" && s.Client != string(*c) })
}

func (a *app) saySnippets(snippets []mcpclient.Snippet) {
	for _, s := range snippets {
		a.say("\n# %s: %s", s.Client, s.File)
		a.text(s.Text)
	}
}
