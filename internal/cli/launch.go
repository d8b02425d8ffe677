package cli

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/dungeonq/dungeonq/internal/canon"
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

// ports repeats those that the command line chose. A lab remembers its other settings.
func (f *labFlags) ports() (flags string) {
	for _, name := range []string{"actor-port", "mcp-port", "web-port"} {
		if f.cmd.Flags().Changed(name) {
			flags += " --" + name + " " + f.cmd.Flag(name).Value.String()
		}
	}
	return flags
}

// A starter starts one kind of lab.
type starter func(context.Context, lab.Common) (*server.Server, server.Ready, error)

// launch runs a lab until it is stopped.
func (a *app) launch(ctx context.Context, mode string, f labFlags, start starter) (err error) {
	if f.dir == "" && f.cmd.Flags().Changed("data-dir") {
		return errUsage.Saying("--data-dir is empty; name a directory, or leave the flag out for a temporary one.")
	}
	c := lab.Common{WebPort: int(f.webPort), MCPPort: int(f.mcpPort), Now: time.Now}
	if c.Program, err = os.Executable(); err != nil {
		return err
	}
	if f.dir == "" {
		if f.dir, err = os.MkdirTemp("", "dungeonq-"+mode+"-"); err != nil {
			return err
		}
		defer os.Remove(f.dir) // only if a refusal left it empty
	}
	if f.dir, err = filepath.Abs(f.dir); err != nil {
		return err
	}
	c.Dir = server.Dir(f.dir)
	// A signal waits for the start, so that a password that was made is also shown.
	s, ready, err := start(context.WithoutCancel(ctx), c)
	if err != nil {
		return err
	}
	ready.Clients = f.clients.snippets(ready.MCP.Name, c.Program, ready.MCP)
	a.emit(ready, func() {
		a.say("DungeonQ %s lab. Everything here is synthetic, and nothing leaves this machine.\n", mode)
		a.announce(ready)
		a.saySnippets(ready.Clients)
		a.say("\nStop with Ctrl-C. Resume with:\n  %s %s --data-dir %s%s", invocation(), mode, canon.ShellWord(f.dir), f.ports())
	})
	return s.Wait(ctx)
}

func (a *app) announce(r server.Ready) {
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
	if r.Assistant != nil {
		a.say("Assistants   %s", cmp.Or(r.Assistant.PublicURL, r.Assistant.URL))
	}
	if r.MCP.Token != "" {
		a.say("  token      %s", r.MCP.Token)
	}
}

// invocation is how to run this program again. `go run` builds it somewhere temporary.
func invocation() string {
	if strings.Contains(os.Args[0], "go-build") {
		return "go run ./cmd/dungeonq"
	}
	return canon.ShellWord(os.Args[0])
}
