package testkit

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"
)

// A fakeTest records the failure or skip that would have ended a real test.
type fakeTest struct {
	testing.TB
	said     strings.Builder
	cleanups []func()
}

func (w *fakeTest) Cleanup(f func())               { w.cleanups = append(w.cleanups, f) }
func (w *fakeTest) Errorf(format string, a ...any) { fmt.Fprintf(&w.said, "FAIL "+format+"\n", a...) }
func (w *fakeTest) Fatalf(format string, a ...any) { w.Errorf(format, a...); runtime.Goexit() }
func (w *fakeTest) Skipf(format string, a ...any)  { w.Skip(fmt.Sprintf(format, a...)) }
func (w *fakeTest) Skip(a ...any)                  { w.said.WriteString("SKIP " + fmt.Sprint(a...)); runtime.Goexit() }

// outcomeOf runs body as a test of its own and returns how it failed or skipped.
func outcomeOf(t *testing.T, body func(testing.TB)) string {
	w := &fakeTest{TB: t}
	done := make(chan struct{})
	go func() {
		defer close(done)
		body(w)
	}()
	<-done
	for _, cleanup := range slices.Backward(w.cleanups) {
		cleanup()
	}
	return w.said.String()
}

// fakeRepository points Root at a new repository that holds the given shell scripts, and turns -short off.
func fakeRepository(t *testing.T, scripts map[string]string) string {
	root, before := filepath.Join(t.TempDir(), "repo"), startDir
	scripts["go.mod"] = ""
	for name, script := range scripts {
		path := filepath.Join(root, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte("#!/bin/sh\n"+script), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	startDir = filepath.Join(root, "internal", "base", "testkit")
	t.Cleanup(func() { startDir = before })
	setShort(t, false)
	return root
}

func TestNeedPrefersTheProjectsTools(t *testing.T) {
	root := fakeRepository(t, map[string]string{".tools/bin/both": "", "system/both": "", "system/other": ""})
	t.Setenv("PATH", filepath.Join(root, "system"))
	for program, want := range map[string]string{"both": ".tools/bin/both", "other": "system/other"} {
		if got := Need(t, program); got != filepath.Join(root, want) {
			t.Errorf("Need(%q) = %s, want %s", program, got, want)
		}
	}
}

func TestSkipsNameWhatIsMissing(t *testing.T) {
	node := func(t testing.TB) { Node(t) }
	for _, c := range []struct {
		want, nodeVersion string
		body              func(testing.TB)
	}{
		{"no-such-program is not installed; make test", "", func(t testing.TB) { Need(t, "no-such-program") }},
		{"../shared is absent", "", func(t testing.TB) { Reference(t, "file") }},
		{"Node 22 is not installed", "v20.20.2", node},
		{"the npm packages", "v22.0.0", node},
	} {
		fakeRepository(t, map[string]string{".tools/bin/node": "echo " + c.nodeVersion})
		if got := outcomeOf(t, c.body); !strings.HasPrefix(got, "SKIP "+c.want) {
			t.Errorf("got %q, want a skip for %q", got, c.want)
		}
	}
}

func TestOneMissingReferenceFileIsNoReasonToSkip(t *testing.T) {
	root := fakeRepository(t, map[string]string{"../shared/reference/present": ""})
	var got string
	said := outcomeOf(t, func(t testing.TB) { got = Reference(t, "a", "missing") })
	if want := filepath.Join(root, "../shared/reference/a/missing"); got != want {
		t.Errorf("got %q (%s), want %q", got, said, want)
	}
}

func TestNodeImportsThePinnedClients(t *testing.T) {
	out, err := Node(t, "--input-type=module", "-e", `
		import {Client as First} from "@modelcontextprotocol/sdk/client/index.js";
		import {Client as Second} from "@modelcontextprotocol/client";
		console.log(typeof First, typeof Second);`).CombinedOutput()
	if err != nil || string(out) != "function function\n" {
		t.Errorf("%v: %s", err, out)
	}
}

func TestPollWaitsAndGivesUp(t *testing.T) {
	calls := 0
	Eventually(t, "the third call", func() bool { calls++; return calls == 3 })
	if calls != 3 || poll(time.Millisecond, func() bool { return false }) {
		t.Errorf("%d calls, or a condition that never held was accepted", calls)
	}
}
