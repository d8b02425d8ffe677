package test

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/dungeonq/dungeonq/internal/audit/verify"
	"github.com/dungeonq/dungeonq/internal/base/canon"
	checks "github.com/dungeonq/dungeonq/internal/base/check"
	"github.com/dungeonq/dungeonq/internal/base/testkit"
	"github.com/dungeonq/dungeonq/internal/lab/evidence"
	"github.com/dungeonq/dungeonq/internal/lab/proof"
)

// proofCommand is `proof defense`, with a temporary directory that the test can look into.
func proofCommand(t testing.TB, out string, more ...string) (cmd *exec.Cmd, temp string) {
	t.Helper()
	cmd = testkit.Command(t, append([]string{"proof", "defense", "--out", out}, more...)...)
	temp = t.TempDir()
	cmd.Env = append(cmd.Env, "TMPDIR="+temp)
	return cmd, temp
}

func wantEntries(t *testing.T, dir string, want ...string) {
	t.Helper()
	var got []string
	for _, e := range must(os.ReadDir(dir))(t) {
		got = append(got, e.Name())
	}
	if !slices.Equal(got, want) {
		t.Errorf("%s holds %q, want %q", dir, got, want)
	}
}

func proofIn(t *testing.T, dir string) evidence.DefenseProof {
	t.Helper()
	return parsed[evidence.DefenseProof](t, string(must(os.ReadFile(filepath.Join(dir, "proof.json")))(t)))
}

func TestProof(t *testing.T) {
	t.Parallel()
	testkit.Smoke(t)
	out := filepath.Join(t.TempDir(), "new", "proof")
	cmd, temp := proofCommand(t, out, "--json")
	said := parsed[evidence.Run](t, testkit.Finish(t, cmd).Want(t, 0).Stdout)
	p := proofIn(t, out)
	if !said.Passed || len(said.Checks) != 13 || p.SourceDigests["dungeonq"] != canon.Sum(must(os.ReadFile(cmd.Path))(t)) {
		t.Errorf("said %+v and wrote %+v", said, p)
	}
	wantEntries(t, temp)
	wantEntries(t, out, "governance.json", "proof.json", "world.json")
	testkit.Run(t, "verify", out).Want(t, 0)

	before := contents(t, out)
	testkit.Run(t, "proof", "defense", "--out", out).Want(t, 2, "OUT_EXISTS", "new directory")
	for name, after := range contents(t, out) {
		if before[name].data != after.data {
			t.Errorf("a refused run changed %s", name)
		}
	}
	empty := t.TempDir()
	testkit.Run(t, "proof", "defense", "--out", empty).Want(t, 2, "OUT_EXISTS")
	wantEntries(t, empty)
	testkit.Run(t, "proof", "defense", "--out", filepath.Join(out, "proof.json", "x")).Want(t, 2, "OUT_UNUSABLE")
	testkit.Run(t, "proof", "defense", "--out", "").Want(t, 2, "USAGE")
	testkit.Run(t, "proof").Want(t, 2, "subcommand")
}

func TestProofInterrupted(t *testing.T) {
	t.Parallel()
	parent := t.TempDir()
	cmd, temp := proofCommand(t, filepath.Join(parent, "proof"))
	var log logBuffer
	cmd.Stderr = &log
	stdout := must(cmd.StdoutPipe())(t)
	check(t, cmd.Start())
	must(bufio.NewReader(stdout).ReadString('\n'))(t) // the first check has passed
	lab := processWhere(t, func(p process) bool { return p.parent == cmd.Process.Pid }).pid
	check(t, cmd.Process.Signal(syscall.SIGINT))
	must(io.Copy(io.Discard, stdout))(t)
	if err := cmd.Wait(); err == nil {
		wantEntries(t, parent, "proof") // on a busy machine it may finish first
	} else if wantEntries(t, parent); !strings.Contains(log.String(), "INTERRUPTED") {
		t.Errorf("%v: %s", err, log.String())
	}
	wantEntries(t, temp)
	if lab != 0 && processWhere(t, func(p process) bool { return p.pid == lab }).pid != 0 {
		t.Error("the lab outlived the proof")
	}
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// A lie rewrites what a real lab answers during one check.
type lie struct {
	check          int // from 1
	path, old, new string
	status         int // if it changes too
	seen           string
}

// tell returns the options of a proof that is told the lie, and the bearer tokens that it sent.
func (l lie) tell(t *testing.T) (proof.Options, *sync.Map) {
	testkit.Binary(t) // under -short this skips the test, which must happen before the proof starts
	var (
		done   atomic.Int32
		tokens sync.Map
	)
	return proof.Options{
		Out:     newDir(t),
		Command: func(args ...string) *exec.Cmd { return testkit.Command(t, args...) },
		Checked: func(checks.Result) { done.Add(1) },
		Transport: func(next http.RoundTripper) http.RoundTripper {
			return roundTripper(func(r *http.Request) (*http.Response, error) {
				if token, ok := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer "); ok {
					tokens.Store(token, true)
				}
				response, err := next.RoundTrip(r)
				if err != nil || l.old == "" || int(done.Load())+1 != l.check || !strings.HasSuffix(r.URL.Path, l.path) {
					return response, err
				}
				defer response.Body.Close()
				body, err := io.ReadAll(response.Body)
				old, told := regexp.MustCompile(l.old), *response
				if old.Match(body) && l.status != 0 {
					told.StatusCode = l.status
				}
				told.Body = io.NopCloser(bytes.NewReader(old.ReplaceAll(body, []byte(l.new))))
				told.ContentLength = -1
				return &told, err
			})
		},
	}, &tokens
}

// fails expects the proof to stop at the lie's check, and to write that down without a secret.
func (l lie) fails(t *testing.T, o proof.Options, tokens *sync.Map) {
	t.Helper()
	_, err := proof.Defense(t.Context(), o, "disclosed")
	id := evidence.DefenseChecks[l.check-1]
	if !errors.Is(err, proof.ErrFailed) || !strings.Contains(err.Error(), id) || !strings.Contains(err.Error(), l.seen) {
		t.Fatalf("got %v, want %s to fail on %q", err, id, l.seen)
	}
	p := proofIn(t, o.Out)
	if p.Passed || len(p.Checks) != 13 || len(p.Timeline) != l.check-1 || !strings.Contains(p.Checks[l.check-1].Seen, l.seen) {
		t.Fatalf("%+v", p.Run)
	}
	for i, c := range p.Checks {
		if c.Passed != (i+1 < l.check) {
			t.Errorf("check %d: %+v", i+1, c)
		}
	}
	_, err = verify.Evidence(o.Out, nil, evidence.Kinds()...)
	wantRefusal(t, err, "PROOF_NOT_PASSED")
	wantEntries(t, o.Out, "governance.json", "proof.json", "world.json")
	for name, file := range contents(t, o.Out) {
		for token := range tokens.Range {
			if strings.Contains(file.data, token.(string)) {
				t.Errorf("%s holds a token or a key", name)
			}
		}
	}
}

func TestEachProofCheckCanFail(t *testing.T) {
	t.Parallel()
	const order, served = "/orders/synthetic-order-41", `{"orderId":"synthetic-order-41","quantity":7,"generation":0}`
	for _, l := range []lie{
		{1, "/incidents", `"incidents":\[`, `$0{}`, 0, "there are 1 incidents"},
		{2, "/mcp", `"tools":\[`, `$0{"name":"approve","inputSchema":{"type":"object"}},`, 0, `the tools are ["approve"`},
		{3, "/receipt", `"incidentId":"`, `${0}other-`, 0, `the sink's alert is for "other-`},
		{4, "/apply", `.+`, `{}`, 200, "an apply without approval was accepted"},
		{5, "/mcp", `SUCCESS`, `BLOCKED`, 0, "the move save did not succeed"},
		{6, order, `.*KEY_REJECTED.*`, served, 200, "the earned credential at the origin was accepted"},
		{7, "/approve", `.*MANIFEST_CHANGED.*`, `{}`, 200, "an approval of another digest was accepted"},
		// An outage is no denial.
		{8, "/keys/acquire", `.*CONSUMER_FENCED.*`, `busy`, 503, "the old consumer at the origin was not refused"},
		{9, "/generation", `1`, `2`, 0, "the origin is at generation 2, not 1"},
		{10, "/mcp", `mirror-d-`, `mirror-c-`, 0, "region 2 led to region 2"},
		{11, "/api/world/command", `"replayed":true`, `"replayed":false`, 0, "a retry over HTTP did not replay"},
		{12, "/observers", `"lastDigest":"`, `${0}0`, 0, "the lab's Observer disagrees"},
		{13, order, `.*KEY_REJECTED.*`, served, 200, "the old key at the origin was accepted"},
	} {
		t.Run(evidence.DefenseChecks[l.check-1], func(t *testing.T) {
			t.Parallel()
			o, tokens := l.tell(t)
			l.fails(t, o, tokens)
		})
	}
	t.Run("an Observer that agrees with anything", func(t *testing.T) {
		t.Parallel()
		l := lie{check: 12, seen: "an altered copy was accepted"}
		echo := testkit.Need(t, "echo")
		observers := 0
		o, tokens := l.tell(t)
		o.Command = func(args ...string) *exec.Cmd {
			if slices.Contains(args, "observer") {
				observers++
				if observers == 2 {
					return exec.Command(echo, "{}")
				}
			}
			return testkit.Command(t, args...)
		}
		l.fails(t, o, tokens)
	})
}

func BenchmarkProof(b *testing.B) {
	testkit.Binary(b)
	for b.Loop() {
		testkit.Run(b, "proof", "defense", "--out", newDir(b)).Want(b, 0)
	}
}
