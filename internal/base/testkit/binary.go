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

// built is the result of building the program, which is done once for all the tests of a package.
var built struct {
	sync.Once
	path string
	err  error
}

// Binary builds the real program and returns its path. It has the race detector if the test does.
// Under -short, Binary skips the test unless that has called [Smoke].
//
// DUNGEONQ_TEST_BINARY names a program to use instead, which shows whether a new test fails on an earlier release.
func Binary(t testing.TB) string {
	t.Helper()
	if !isSmoke(t) {
		Slow(t, "it runs the program and is not a smoke test")
	}
	if path := os.Getenv("DUNGEONQ_TEST_BINARY"); path != "" {
		return path
	}
	root := Root(t)
	built.Do(func() { built.path, built.err = build(root) })
	check(t, "build the program", built.err)
	return built.path
}

// build compiles the program into .tools. The file is kept between runs, so go build does nothing while it is up to date.
func build(root string) (string, error) {
	dir := filepath.Join(root, ".tools", "test")
	race := "-race=false"
	cgo := "CGO_ENABLED=0"
	if hasRaceDetector() {
		dir = filepath.Join(root, ".tools", "test-race")
		race = "-race"
		cgo = "CGO_ENABLED=1"
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	// Several packages are tested at once, each in its own process. The lock lets one of them build at a time.
	lock, err := os.Open(dir)
	if err != nil {
		return "", err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return "", fmt.Errorf("lock %s: %w", dir, err)
	}
	path := filepath.Join(dir, "dungeonq")
	cmd := exec.Command("go", "build", race, "-o", path, "./cmd/dungeonq")
	cmd.Dir = root
	cmd.Env = append(os.Environ(), cgo)
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("go build: %w\n%s", err, out)
	}
	return path, nil
}

func hasRaceDetector() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

// Command returns a command that runs the program with these arguments. A data race stops the program.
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

// Run runs the program and waits for it to exit.
func Run(t testing.TB, args ...string) Result {
	t.Helper()
	return Finish(t, Command(t, args...))
}

// Finish runs any command and waits for it to exit. An exit status other than 0 does not fail the test.
func Finish(t testing.TB, cmd *exec.Cmd) Result {
	t.Helper()
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	err := cmd.Run()
	if _, exited := errors.AsType[*exec.ExitError](err); err != nil && !exited {
		t.Fatal(err)
	}
	return Result{Stdout: stdout.String(), Stderr: stderr.String(), Status: cmd.ProcessState.ExitCode()}
}

// Want fails the test unless the command exited with this status, and its output holds each of these texts.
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
