package testkit

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"testing"
)

// Need returns the path of another program, from .tools/bin or else from PATH.
// It skips the test if the program is not installed, and under -short.
func Need(t testing.TB, program string) string {
	t.Helper()
	Slow(t, "it runs "+program)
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
	check(t, "ask Node for its version", err)
	var major int
	if _, err := fmt.Sscanf(string(version), "v%d.", &major); err != nil || major < 22 {
		t.Skip("Node 22 is not installed; make test installs it")
	}
	tools := filepath.Join(Root(t), "tools")
	if missing(filepath.Join(tools, "node_modules")) {
		t.Skip("the npm packages in tools/ are not installed; make test installs them")
	}
	cmd := exec.CommandContext(t.Context(), node, args...)
	cmd.Dir = tools
	return cmd
}
