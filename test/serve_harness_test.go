package test

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/dungeonq/dungeonq/internal/canon"
	"github.com/dungeonq/dungeonq/internal/plant"
	"github.com/dungeonq/dungeonq/internal/testkit"
)

const (
	freePorts  = "listen: {owner: 'localhost:0', decoy: '127.0.0.1:0', assistant: '127.0.0.1:0'}\n"
	hookSecret = "whsec_MDEyMzQ1Njc4OTAxMjM0NTY3ODkwMTIz"
)

// configured makes a data directory that holds this configuration.
func configured(t testing.TB, yaml string) string {
	t.Helper()
	dir := newDir(t)
	check(t, os.Mkdir(dir, 0o700))
	check(t, os.WriteFile(filepath.Join(dir, "dungeonq.yaml"), []byte(yaml), 0o600))
	return dir
}

// serve starts a live server on free ports.
func serve(t testing.TB, yaml string, args ...any) *running {
	t.Helper()
	if url := testkit.SuiteDatabase(t); url != "" {
		yaml = "database: " + url + "\n" + yaml
	}
	return launch(t, "serve", "--data-dir", configured(t, freePorts+fmt.Sprintf(yaml, args...)))
}

// host runs a command on the server's installation.
func (s *running) host(args ...string) testkit.Result {
	s.t.Helper()
	return testkit.Run(s.t, append(args, "--data-dir", s.DataDir)...)
}

// plant adds a decoy, and makes its token the one that s sends.
func (s *running) plant(name string, flags ...string) plant.Bait {
	s.t.Helper()
	bait := parsed[plant.Bait](s.t, s.host(append([]string{"decoy", "add", name, "--json"}, flags...)...).Want(s.t, 0).Stdout)
	s.MCP.Token = bait.Token
	return bait
}

func (s *running) use(headers ...string) {
	s.t.Helper()
	s.post(s.t, toolCall("orders_workspace", "{}"), headers...).want(s.t, 200, "workspaceId")
}

// A receiver is the far end of an alert channel.
type receiver struct {
	*httptest.Server
	mu     sync.Mutex
	status int
	got    []received
}

type received struct {
	header http.Header
	body   string
	at     time.Time
}

func receive(t testing.TB, status int) *receiver {
	r := &receiver{status: status}
	r.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		r.mu.Lock()
		defer r.mu.Unlock()
		r.got = append(r.got, received{request.Header, string(body), time.Now()})
		w.WriteHeader(r.status)
	}))
	t.Cleanup(r.Close)
	return r
}

func (r *receiver) answer(status int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.status = status
}

func (r *receiver) webhook() string {
	return fmt.Sprintf("alerts: [{name: soc, kind: webhook, url: %q, secret: %s}]\n", r.URL, hookSecret)
}

func (r *receiver) saying(text string) []received {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(r.got), func(m received) bool { return !strings.Contains(m.body, text) })
}

func (r *receiver) await(t testing.TB, text string) received {
	t.Helper()
	testkit.Eventually(t, "an alert that says "+text, func() bool { return len(r.saying(text)) > 0 })
	return r.saying(text)[0]
}

// daemon runs another program until the test ends, and waits for it to listen on port.
func daemon(t testing.TB, cmd *exec.Cmd, port string) {
	t.Helper()
	var log logBuffer
	cmd.Stdout = cmp.Or(cmd.Stdout, io.Writer(&log))
	cmd.Stderr = cmp.Or(cmd.Stderr, io.Writer(&log))
	check(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		if t.Failed() {
			t.Log(canon.Clip(log.String(), 2000))
		}
	})
	testkit.Eventually(t, cmd.Path, func() bool {
		c, err := net.Dial("tcp", "127.0.0.1:"+port)
		return err == nil && c.Close() == nil
	})
}

// reconfigure restarts the server with one change to its configuration.
func (s *running) reconfigure(from, to string) {
	path := filepath.Join(s.DataDir, "dungeonq.yaml")
	check(s.t, os.WriteFile(path, bytes.Replace(must(os.ReadFile(path))(s.t), []byte(from), []byte(to), 1), 0o600))
	token := s.MCP.Token
	s.restart()
	s.MCP.Token = token
}
