package main

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/mark3labs/mcp-go/mcp"
	mcpgo "github.com/mark3labs/mcp-go/server"

	"github.com/dungeonq/dungeonq/internal/auth"
	"github.com/dungeonq/dungeonq/internal/config"
	"github.com/dungeonq/dungeonq/internal/drive"
	"github.com/dungeonq/dungeonq/internal/incident"
	"github.com/dungeonq/dungeonq/internal/record"
	"github.com/dungeonq/dungeonq/internal/server"
	"github.com/dungeonq/dungeonq/internal/store"
)

// A subject is a running server.
type subject struct {
	address string
	pid     int
	decoys  []decoy
}

type decoy struct {
	token, action string // the action is one that its last view offered
	revision      int
}

// serveBaseline is a stateless server at default settings, whose one tool returns 1 KB as structure and text.
func serveBaseline() {
	object := map[string]string{"workspaceId": strings.Repeat("x", 1000)}
	s := mcpgo.NewMCPServer("baseline", "1")
	s.AddTool(mcp.NewTool("orders_workspace"), func(context.Context, mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return mcp.NewToolResultStructuredOnly(object), nil
	})
	l := must(net.Listen("tcp", "127.0.0.1:0"))
	fmt.Println(l.Addr())
	must(0, http.Serve(l, mcpgo.NewStreamableHTTPServer(s, mcpgo.WithStateLess(true)))) //nolint:gosec // default settings are the point
}

func startBaseline() *subject {
	cmd := exec.Command(must(os.Executable()), "baseline")
	out := must(cmd.StdoutPipe())
	must(0, cmd.Start())
	s := &subject{pid: cmd.Process.Pid, decoys: make([]decoy, 1)}
	started = append(started, func() { _ = cmd.Process.Kill() })
	must(fmt.Fscan(out, &s.address))
	return s
}

// start runs a server with scale times 1,000 decoys and 100,000 stored calls.
func start(dir, setting string, scale int) *subject {
	ctx := context.Background()
	must(0, os.Mkdir(dir, 0o700))
	must(0,
		os.WriteFile(filepath.Join(dir, config.FileName), []byte("listen: {owner: 'localhost:0', decoy: '127.0.0.1:0'}\n"+setting), 0o600))
	p := must(drive.Start(ctx, exec.Command(*binary, "serve", "--json", "--data-dir", dir)))
	s := &subject{address: must(url.Parse(p.MCP.URL)).Host, pid: p.PID()}
	started = append(started, p.Kill)
	i := must(must(server.Dir(dir).Configured(must(config.Load(dir, "")))).Open(ctx))
	defer i.Close()
	inventory := []byte("name\n")
	for n := range 1000 * scale {
		inventory = fmt.Appendf(inventory, "host-%d\n", n)
	}
	for _, bait := range must(i.Planter.Load(ctx, auth.Host{}, inventory)) {
		s.decoys = append(s.decoys, decoy{token: bait.Token})
	}
	book := incident.Book{Outbox: i.Outbox, Policy: incident.Defaults}
	first := must(store.Value[string](i.DB.Read(ctx), `SELECT max(id) FROM decoy`))
	for range 20 * scale {
		must(0, i.DB.Update(ctx, func(tx *store.Tx) error {
			for range 5000 {
				book.Record(tx, incident.At(tx, first),
					incident.NewCall(record.Call{Tool: "tools/list", Outcome: record.OK, Source: "192.0.2.1"}, "{}"))
			}
			return nil
		}))
	}
	must(i.Notary.Sign(ctx))
	s.crowd(64, func(c *client, n int) {
		for ; n < len(s.decoys); n += 64 {
			c.view(&s.decoys[n]) // a first contact, which is not what is measured
			s.decoys[n].action = c.offered()
		}
	})
	return s
}
