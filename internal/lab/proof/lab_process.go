package proof

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/dungeonq/dungeonq/internal/audit/record"
	"github.com/dungeonq/dungeonq/internal/base/mcpclient"
	"github.com/dungeonq/dungeonq/internal/base/secret"
	"github.com/dungeonq/dungeonq/internal/base/web"
	"github.com/dungeonq/dungeonq/internal/lab/drive"
)

// A labProcess is the lab under test. It runs as a child process, and listens on free loopback ports.
type labProcess struct {
	opts    Options
	args    []string // the lab's subcommand, with any flags that are particular to it
	input   []byte   // its standard input
	dataDir string
	secrets *secretList

	*drive.Process              // nil until the first start
	password       string       // the Owner's, which a lab shows only on its first start
	desk           *drive.Owner // a client of the Owner API, which is replaced at each start
}

// start starts the lab, or resumes it from its data directory. It carries on if ctx
// is cancelled, so that the caller never has to clean up after a half-started lab.
func (l *labProcess) start(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), checkTimeout)
	defer cancel()
	cmd := l.opts.Command(slices.Concat(l.args, []string{"--json", "--data-dir", l.dataDir, "--web-port", "0", "--mcp-port", "0"})...)
	cmd.Stdin = bytes.NewReader(l.input)
	// The lab's Observer process inherits this pipe, so waiting for the lab to exit waits for the Observer too.
	var stderr strings.Builder
	cmd.Stderr = &stderr
	process, err := drive.Start(ctx, cmd)
	if err != nil {
		return fmt.Errorf("start the lab: %w %s", err, stderr.String())
	}

	if l.Process == nil {
		l.password = process.Owner.Password
		l.secrets.add(l.password)
		l.secrets.add(process.MCP.Token)
	}
	l.Process = process
	l.desk, err = drive.NewOwner(process.Owner)
	if err != nil {
		return err
	}
	l.wrapTransport(l.desk.HTTP)
	return nil
}

// kill ends the lab as a crash would, without giving it a chance to save anything.
func (l *labProcess) kill() {
	if l.Process != nil {
		l.Kill()
	}
}

// crashAndRestart kills the lab and starts it again. It then has new ports, so every client must connect afresh.
func (l *labProcess) crashAndRestart(ctx context.Context) error {
	l.kill()
	return l.start(ctx)
}

// wrapTransport applies [Options.Transport] to client, and returns client.
func (l *labProcess) wrapTransport(client *http.Client) *http.Client {
	if l.opts.Transport != nil {
		client.Transport = l.opts.Transport(client.Transport)
	}
	return client
}

func (l *labProcess) newHTTPClient() *http.Client { return l.wrapTransport(web.Outbound(nil)) }

func (l *labProcess) connectMCP(ctx context.Context, token string) (*mcpclient.Client, error) {
	return mcpclient.Connect(ctx, mcpclient.Options{
		URL: l.MCP.URL, Token: secret.New(token), Name: "dungeonq-proof", HTTP: l.newHTTPClient(),
	})
}

func (l *labProcess) signIn(ctx context.Context) error {
	if err := l.desk.Login(ctx, drive.Credentials{Username: l.Owner.Username, Password: l.password}); err != nil {
		return fmt.Errorf("sign in as the Owner: %w", err)
	}
	return nil
}

// deskWithMCPToken returns a client of the Owner API that presents the lab's MCP token, and has no session cookie.
func (l *labProcess) deskWithMCPToken() *drive.Owner {
	client := *l.desk
	client.HTTP = &http.Client{Transport: l.desk.HTTP.Transport, CheckRedirect: l.desk.HTTP.CheckRedirect}
	client.Token = secret.New(l.MCP.Token)
	return &client
}

// approve tries to approve a request through client, with this password and manifest digest.
func approve(ctx context.Context, client *drive.Owner, requestID, password, digest string) error {
	_, err := client.Approve(ctx, requestID, drive.Credentials{Password: password, ManifestDigest: digest})
	return err
}

func (l *labProcess) requests(ctx context.Context) ([]record.Request, error) {
	requests, err := l.desk.Requests(ctx)
	if err != nil {
		return nil, fmt.Errorf("list the requests: %w", err)
	}
	return requests, nil
}

// journal returns every event in the lab's journal, oldest first.
func (l *labProcess) journal(ctx context.Context) ([]record.Event, error) {
	type journalPage struct {
		Events []record.Event `json:"events"`
		Next   int64          `json:"next"`
	}
	var events []record.Event
	path := "/journal"
	for {
		page, err := drive.Get[journalPage](ctx, l.desk.Client, path)
		if err != nil {
			return nil, fmt.Errorf("read the journal: %w", err)
		}
		events = append(events, page.Events...)
		if page.Next == 0 {
			slices.Reverse(events)
			return events, nil
		}
		path = fmt.Sprintf("/journal?before=%d", page.Next)
	}
}
