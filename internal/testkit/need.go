// Package testkit holds what tests in several packages share. Only tests import it.
package testkit

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"
)

// patience bounds every wait. It is long because a passing test never spends it.
const patience = 30 * time.Second

// startDir is read before any test can change directory.
var startDir, _ = os.Getwd()

// Root returns the repository's root directory.
func Root(t testing.TB) string {
	t.Helper()
	for dir := startDir; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if !absent(filepath.Join(dir, "go.mod")) {
			return dir
		}
	}
	t.Fatalf("no go.mod above %q", startDir)
	return ""
}

// Need returns the path of a program in .tools/bin or on PATH, or skips the test.
func Need(t testing.TB, program string) string {
	t.Helper()
	for _, name := range []string{filepath.Join(Root(t), ".tools", "bin", program), program} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	t.Skipf("%s is not installed; make test installs it", program)
	return ""
}

// Node returns a command that runs Node 22 or later in tools/, or skips the test.
// A script given with -e can import the packages pinned there. The process ends with the test.
func Node(t testing.TB, args ...string) *exec.Cmd {
	t.Helper()
	node := Need(t, "node")
	version, err := exec.CommandContext(t.Context(), node, "--version").Output()
	if err != nil {
		t.Fatalf("%s --version: %v", node, err)
	}
	var major int
	if _, err := fmt.Sscanf(string(version), "v%d.", &major); err != nil || major < 22 {
		t.Skip("Node 22 is not installed; make test installs it")
	}
	tools := filepath.Join(Root(t), "tools")
	if absent(filepath.Join(tools, "node_modules")) {
		t.Skip("the npm packages in tools/ are not installed; make test installs them")
	}
	cmd := exec.CommandContext(t.Context(), node, args...)
	cmd.Dir = tools
	return cmd
}

// Reference returns a path among the reference files, which are kept outside the
// repository. It skips the test when they are all absent, never for one missing file.
func Reference(t testing.TB, elem ...string) string {
	t.Helper()
	dir := filepath.Join(Root(t), "..", "shared", "reference")
	if absent(dir) {
		t.Skip("../shared is absent")
	}
	return filepath.Join(dir, filepath.Join(elem...))
}

// Eventually waits up to 30 seconds for cond, and then fails the test.
func Eventually(t testing.TB, what string, cond func() bool) {
	t.Helper()
	if !poll(patience, cond) {
		t.Fatalf("waited %v for %s", patience, what)
	}
}

// poll reports whether cond held within limit.
func poll(limit time.Duration, cond func() bool) bool {
	deadline := time.Now().Add(limit)
	for !cond() {
		if time.Now().After(deadline) {
			return false
		}
		time.Sleep(25 * time.Millisecond)
	}
	return true
}

func absent(path string) bool {
	_, err := os.Stat(path)
	return errors.Is(err, fs.ErrNotExist)
}
