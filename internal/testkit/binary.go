package testkit

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
)

var built struct {
	sync.Once
	path string
	err  error
}

// Binary builds the real program, with the race detector if the test has it. DUNGEONQ_TEST_BINARY
// names a program to test instead, which shows whether a new test fails on an earlier release.
func Binary(t testing.TB) string {
	t.Helper()
	if path := os.Getenv("DUNGEONQ_TEST_BINARY"); path != "" {
		return path
	}
	root := Root(t)
	built.Do(func() { built.path, built.err = build(root) })
	if built.err != nil {
		t.Fatal(built.err)
	}
	return built.path
}

// build keeps its output between runs, where go build leaves it alone while it is up to date.
func build(root string) (string, error) {
	dir := filepath.Join(root, ".tools", "test")
	race := "-race=false"
	cgo := "CGO_ENABLED=0"
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		dir = filepath.Join(root, ".tools", "test-race")
		race = "-race"
		cgo = "CGO_ENABLED=1"
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	lock, err := os.Open(dir)
	if err != nil {
		return "", err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil { // packages are tested in parallel
		return "", err
	}
	path := filepath.Join(dir, "dungeonq")
	cmd := exec.Command("go", "build", race, "-o", path, "./cmd/dungeonq")
	cmd.Dir, cmd.Env = root, append(os.Environ(), cgo)
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build the program: %w\n%s", err, out)
	}
	return path, nil
}

// Command returns the program with these arguments.
func Command(t testing.TB, args ...string) *exec.Cmd {
	t.Helper()
	cmd := exec.Command(Binary(t), args...)
	cmd.Env = append(os.Environ(), "GORACE=halt_on_error=1 atexit_sleep_ms=0")
	return cmd
}

// A Result is how a command ended.
type Result struct {
	Stdout, Stderr string
	Status         int
}

// Run runs the program to its end.
func Run(t testing.TB, args ...string) Result {
	t.Helper()
	return Finish(t, Command(t, args...))
}

// Finish runs any command to its end.
func Finish(t testing.TB, cmd *exec.Cmd) Result {
	t.Helper()
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	err := cmd.Run()
	if _, exited := errors.AsType[*exec.ExitError](err); err != nil && !exited {
		t.Fatal(err)
	}
	return Result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// Want fails the test unless the command ended with this status and said each of these things.
func (r Result) Want(t testing.TB, status int, says ...string) Result {
	t.Helper()
	if r.Status != status {
		t.Fatalf("exit status %d, want %d\n%s%s", r.Status, status, r.Stdout, r.Stderr)
	}
	for _, text := range says {
		if !strings.Contains(r.Stdout+r.Stderr, text) {
			t.Fatalf("the output lacks %q:\n%s%s", text, r.Stdout, r.Stderr)
		}
	}
	return r
}
