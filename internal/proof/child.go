package proof

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/dungeonq/dungeonq/internal/drive"
	"github.com/dungeonq/dungeonq/internal/record"
)

// A child is the lab under proof: a process of its own, on free ports.
type child struct {
	*drive.Process
	run      *run
	mode     []string // the command, and the flags that only it has
	password string   // shown on the first start only
	owner    *drive.Owner
}

// start starts the lab, or resumes it. It is not cut short, so that there is always a whole lab to stop.
func (c *child) start(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), checkLimit)
	defer cancel()
	cmd := c.run.Command(slices.Concat(c.mode,
		[]string{"--json", "--data-dir", filepath.Join(c.run.scratch, "lab"), "--web-port", "0", "--mcp-port", "0"})...)
	cmd.Stdin = bytes.NewReader(c.run.input)
	var log bytes.Buffer
	cmd.Stderr = &log // its Observer holds this pipe too, so a kill waits for both
	p, err := drive.Start(ctx, cmd)
	if err != nil {
		return fmt.Errorf("start the lab: %w %s", err, log.String())
	}
	if c.Process == nil {
		c.password = p.Owner.Password
		c.run.keep(c.password)
		c.run.keep(p.MCP.Token)
	}
	c.Process = p
	if c.owner, err = drive.NewOwner(p.Owner); err == nil {
		c.through(c.owner.HTTP)
	}
	return err
}

func (c *child) signIn(ctx context.Context) error {
	return c.owner.Login(ctx, drive.Credentials{Username: c.Owner.Username, Password: c.password})
}

// through makes client one that the proof sees the lab through.
func (c *child) through(client *http.Client) *http.Client {
	if c.run.Transport != nil {
		client.Transport = c.run.Transport(client.Transport)
	}
	return client
}

// kill ends the lab as a crash would, which gives it no chance to save anything.
func (c *child) kill() {
	if c.Process != nil {
		c.Kill()
	}
}

// journal returns every event, oldest first.
func (c *child) journal(ctx context.Context) (events []record.Event, err error) {
	for query := ""; ; {
		page, err := drive.Get[struct {
			Events []record.Event `json:"events"`
			Next   int64          `json:"next"`
		}](ctx, c.owner.Client, "/journal"+query)
		events = append(events, page.Events...)
		if err != nil || page.Next == 0 {
			slices.Reverse(events)
			return events, err
		}
		query = fmt.Sprint("?before=", page.Next)
	}
}

// output runs cmd to its end, or until ctx ends.
func output(ctx context.Context, cmd *exec.Cmd) ([]byte, error) {
	var out bytes.Buffer
	cmd.Stdout = &out
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { _ = cmd.Process.Kill() })() // it may have gone already
	err := cmd.Wait()
	return out.Bytes(), err
}
