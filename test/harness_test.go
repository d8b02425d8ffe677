// Package test uses the built program as its users do.
package test

import (
	"bytes"
	"context"
	"net/http"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	_ "github.com/dungeonq/dungeonq/internal/cli" // so that a change to the program invalidates cached results
	"github.com/dungeonq/dungeonq/internal/drive"
	"github.com/dungeonq/dungeonq/internal/mcpclient"
	"github.com/dungeonq/dungeonq/internal/record"
	"github.com/dungeonq/dungeonq/internal/secret"
	"github.com/dungeonq/dungeonq/internal/testkit"
	"github.com/dungeonq/dungeonq/internal/web"
)

var testHTTP = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 100}}

// must returns v to a test, or fails it: must(f())(t).
func must[T any](v T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		check(t, err)
		return v
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// refused fails the test unless err is the refusal with this code.
func refused(t testing.TB, err error, code string) {
	t.Helper()
	if record.Code(err) != code {
		t.Fatalf("got %v, want %s", err, code)
	}
}

// A running server, which is killed when its test ends.
type running struct {
	*drive.Process
	t        testing.TB
	args     []string
	password string // from the first start
	log      logBuffer
}

type logBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (b *logBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *logBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

// launch starts a server with --json.
func launch(t testing.TB, args ...string) *running {
	t.Helper()
	s := &running{t: t, args: append(args, "--json")}
	s.start()
	s.password = s.Owner.Password
	t.Cleanup(func() {
		s.Kill()
		if log := s.log.String(); strings.Contains(log, "DATA RACE") || strings.Contains(log, "panic") || t.Failed() && log != "" {
			t.Errorf("the server's log:\n%s", log[max(0, len(log)-3000):])
		}
	})
	return s
}

// start starts the server again, on new ports.
func (s *running) start() {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	defer cancel()
	cmd := testkit.Command(s.t, s.args...)
	cmd.Stderr = &s.log
	p, err := drive.Start(ctx, cmd)
	if err != nil {
		s.t.Fatalf("%v\n%s", err, s.log.String())
	}
	s.Process = p
}

func (s *running) restart() {
	s.t.Helper()
	check(s.t, s.Stop())
	s.start()
}

// newDir names a data directory that does not exist yet.
func newDir(t testing.TB) string { return filepath.Join(t.TempDir(), "data") }

// defenseArgs starts the defense lab in dir on free ports.
func defenseArgs(dir string, more ...string) []string {
	return append([]string{"defense", "--data-dir", dir, "--web-port", "0", "--actor-port", "0", "--mcp-port", "0"}, more...)
}

func defenseLab(t testing.TB, more ...string) *running {
	t.Helper()
	return launch(t, defenseArgs(newDir(t), more...)...)
}

// owner signs the first Owner in.
func (s *running) owner() *drive.Owner {
	s.t.Helper()
	o := must(drive.NewOwner(s.Owner))(s.t)
	check(s.t, o.Login(s.t.Context(), drive.Credentials{Username: s.Owner.Username, Password: s.password}))
	return o
}

// approve approves a request as the first Owner.
func (s *running) approve(o *drive.Owner, r record.Request) {
	s.t.Helper()
	must(o.Approve(s.t.Context(), r.ID, drive.Credentials{Password: s.password, ManifestDigest: r.ManifestDigest}))(s.t)
}

// connect returns an MCP client with this token.
func connect(t testing.TB, url, token string) *mcpclient.Client {
	t.Helper()
	c := must(mcpclient.Connect(t.Context(), mcpclient.Options{URL: url, Token: secret.New(token), Name: "test"}))(t)
	t.Cleanup(func() { c.Close() })
	return c
}

// actor returns a client of a lab's HTTP twins.
func (s *running) actor() web.Client {
	return web.Client{HTTP: testHTTP, URL: strings.TrimSuffix(s.Actor.URL, "/"), Token: secret.New(s.MCP.Token)}
}
