package cli

import (
	"cmp"
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/dungeonq/dungeonq/internal/base/text"
	"github.com/dungeonq/dungeonq/internal/install"
	"github.com/dungeonq/dungeonq/internal/lab"
	"github.com/dungeonq/dungeonq/internal/server"
)

// labFlags are the flags of every lab.
type labFlags struct {
	cmd              *cobra.Command
	dir              string
	webPort, mcpPort uint16
	clients          clientChoice
}

func (f *labFlags) define(cmd *cobra.Command, webPort, mcpPort uint16) {
	f.cmd = cmd
	f.clients.define(cmd)
	cmd.Flags().StringVar(&f.dir, "data-dir", "", "where the lab lives (default: a new private temporary directory)")
	cmd.Flags().Uint16Var(&f.webPort, "web-port", webPort, "the Owner's HTTPS port; 0 picks a free one")
	cmd.Flags().Uint16Var(&f.mcpPort, "mcp-port", mcpPort, "the MCP port")
}

// ports returns the port flags that the command line set, for the command that resumes the lab.
// A lab remembers its other settings.
func (f *labFlags) ports() (flags string) {
	for _, name := range []string{"actor-port", "mcp-port", "web-port"} {
		if f.cmd.Flags().Changed(name) {
			flags += " --" + name + " " + f.cmd.Flag(name).Value.String()
		}
	}
	return flags
}

// A starter starts one kind of lab.
type starter func(context.Context, lab.Common) (*server.Server, lab.Ready, error)

// launch runs a lab until it is stopped.
func (a *app) launch(ctx context.Context, mode string, f labFlags, start starter) (err error) {
	if f.dir == "" && f.cmd.Flags().Changed("data-dir") {
		return errUsage.Withf("--data-dir is empty; name a directory, or leave the flag out for a temporary one.")
	}
	c := lab.Common{WebPort: int(f.webPort), MCPPort: int(f.mcpPort), Now: time.Now}
	if c.Program, err = os.Executable(); err != nil {
		return err
	}
	if f.dir == "" {
		if f.dir, err = os.MkdirTemp("", "dungeonq-"+mode+"-"); err != nil {
			return err
		}
		defer os.Remove(f.dir) // This succeeds only if a refusal left the directory empty.
	}
	if f.dir, err = filepath.Abs(f.dir); err != nil {
		return err
	}
	c.Dir = install.Dir(f.dir)
	// A signal does not interrupt the start. The first password would otherwise be stored but never shown.
	s, ready, err := start(context.WithoutCancel(ctx), c)
	if err != nil {
		return err
	}
	ready.Clients = f.clients.snippets(ready.MCP.Name, c.Program, ready.MCP)
	a.emit(ready, func() {
		a.say("DungeonQ %s lab. Everything here is synthetic, and nothing leaves this machine.\n", mode)
		a.announce(ready)
		a.saySnippets(ready.Clients)
		a.say("\nStop with Ctrl-C. Resume with:\n  %s %s --data-dir %s%s", invocation(), mode, text.ShellWord(f.dir), f.ports())
	})
	return s.Wait(ctx)
}

// announce tells a person where a server or a lab is listening, and how to sign in.
func (a *app) announce(r lab.Ready) {
	a.say("Owner desk   %s", cmp.Or(r.Owner.PublicURL, r.Owner.URL))
	a.say("  username   %s", r.Owner.Username)
	if r.Owner.Password != "" {
		a.say("  password   %s   (shown only now)", r.Owner.Password)
	}
	if r.Owner.CAFile != "" {
		a.say("  CA file    %s   (your browser warns until it trusts this)", r.Owner.CAFile)
	}
	if r.Actor != nil {
		a.say("Actor page   %s", r.Actor.URL)
	}
	a.say("MCP          %s", cmp.Or(r.MCP.PublicURL, r.MCP.URL))
	for _, kind := range slices.Sorted(maps.Keys(r.Sockets)) {
		a.say("%-12s %s", kind, cmp.Or(r.Sockets[kind].PublicURL, r.Sockets[kind].URL))
	}
	if r.Assistant != nil {
		a.say("Assistants   %s", cmp.Or(r.Assistant.PublicURL, r.Assistant.URL))
	}
	if r.MCP.Token != "" {
		a.say("  token      %s", r.MCP.Token)
	}
}

// invocation returns the command that runs this program again. Under `go run`, its own path is temporary.
func invocation() string {
	if strings.Contains(os.Args[0], "go-build") {
		return "go run ./cmd/dungeonq"
	}
	return text.ShellWord(os.Args[0])
}
