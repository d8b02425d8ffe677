package test

import (
	"bufio"
	"io/fs"
	"maps"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/dungeonq/dungeonq/internal/base/refusal"
	"github.com/dungeonq/dungeonq/internal/base/testkit"
	"github.com/dungeonq/dungeonq/internal/lab/drive"
)

type entry struct {
	mode fs.FileMode
	data string
}

// contents reads everything under dir.
func contents(t testing.TB, dir string) map[string]entry {
	t.Helper()
	all := map[string]entry{}
	check(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		var data []byte
		if err == nil && !info.IsDir() {
			data, err = os.ReadFile(path) //nolint:gosec // the test's own directory
		}
		if err == nil {
			all[path] = entry{info.Mode(), string(data)}
		}
		return err
	}))
	return all
}

// refusesToStart checks both forms of a launcher's refusal.
func refusesToStart(t *testing.T, args []string, code, remedy string) {
	t.Helper()
	plain := testkit.Run(t, args...).Want(t, 2, code, remedy)
	if plain.Stdout != "" || strings.Count(plain.Stderr, "\n") != 1 {
		t.Errorf("want one line on standard error: %+v", plain)
	}
	asJSON := testkit.Run(t, append(args, "--json")...).Want(t, 2)
	if r := parsed[refusal.Error](t, asJSON.Stdout); r.Code != code || !strings.Contains(r.Message, remedy) || asJSON.Stderr != "" {
		t.Errorf("%+v", asJSON)
	}
}

func TestLauncherRefusals(t *testing.T) {
	t.Parallel()
	lab := defenseLab(t, "--seed", "7", "--depth", "3")
	refusesToStart(t, defenseArgs(lab.DataDir), "INSTANCE_RUNNING", "stop it first")
	lab.act(t, "undisturbed", 0, inspect)
	check(t, lab.Stop())

	busy := must(net.Listen("tcp", "127.0.0.1:0"))(t)
	defer busy.Close()
	_, port, _ := net.SplitHostPort(busy.Addr().String())
	root := filepath.Dir(lab.DataDir)
	fresh := filepath.Join(root, "fresh")
	open := filepath.Join(root, "open\nto all")
	foreign := filepath.Join(root, "foreign")
	check(t, os.Mkdir(open, 0o700))
	check(t, os.Chmod(open, 0o750))
	check(t, os.Mkdir(foreign, 0o700))
	check(t, os.WriteFile(filepath.Join(foreign, "notes.txt"), []byte("mine"), 0o600))

	before := contents(t, root)
	for _, c := range []struct {
		args         []string
		code, remedy string
	}{
		{defenseArgs(open), "STORAGE_NOT_PRIVATE", "chmod 700"},
		{defenseArgs(foreign), "STORAGE_FOREIGN", "empty or new --data-dir"},
		{defenseArgs(filepath.Join(foreign, "notes.txt")), "STORAGE_FOREIGN", "give --data-dir a directory"},
		{defenseArgs(lab.DataDir, "--seed", "42"), "INSTANCE_MISMATCH", "--seed 7 --depth 3"},
		{defenseArgs(lab.DataDir, "--depth", "4"), "INSTANCE_MISMATCH", "--seed 7 --depth 3"},
		{defenseArgs(lab.DataDir, "--web-port", port), "PORT_UNAVAILABLE", "--web-port"},
		{defenseArgs(fresh, "--mcp-port", port), "PORT_UNAVAILABLE", "--mcp-port"},
		{defenseArgs(fresh, "--actor-port", port), "PORT_UNAVAILABLE", "--actor-port"},
		{defenseArgs(fresh, "--seed", "-1"), "DEFENSE_SEED_INVALID", "0 to 2147483647"},
		{defenseArgs(fresh, "--seed", "2147483648"), "DEFENSE_SEED_INVALID", "0 to 2147483647"},
		{defenseArgs(fresh, "--depth", "7"), "DEFENSE_DEPTH_INVALID", "2 to 6"},
		{defenseArgs(fresh, "--presentation", "other"), "PRESENTATION_INVALID", "disclosed"},
		{defenseArgs(fresh, "--seed", "1.5"), "USAGE", "dungeonq defense --help"},
		{defenseArgs(fresh, "--web-port", "65536"), "USAGE", "dungeonq defense --help"},
		{defenseArgs(""), "USAGE", "--data-dir"}, // an unset shell variable
	} {
		refusesToStart(t, c.args, c.code, c.remedy)
		if !maps.Equal(contents(t, root), before) {
			t.Fatalf("%q changed the directory", c.args)
		}
	}
	for path, e := range contents(t, lab.DataDir) {
		if e.mode.Perm()&0o077 != 0 {
			t.Errorf("%s has mode %v", path, e.mode)
		}
	}
}

func TestResume(t *testing.T) {
	t.Parallel()
	temp := filepath.Join(t.TempDir(), "it's temporary")
	check(t, os.Mkdir(temp, 0o700))
	cmd := testkit.Command(t, "defense", "--seed", "7", "--web-port", "0", "--actor-port", "0", "--mcp-port", "0")
	cmd.Env = append(cmd.Env, "TMPDIR="+temp)
	lines := bufio.NewScanner(must(cmd.StdoutPipe())(t))
	check(t, cmd.Start())
	defer cmd.Process.Kill() //nolint:errcheck // it has normally exited
	var said string
	for !strings.Contains(said, "--data-dir") && lines.Scan() {
		said += lines.Text() + "\n"
	}
	check(t, cmd.Process.Signal(syscall.SIGINT))
	check(t, cmd.Wait())

	// The ports are part of it: the usual ones may be why others were chosen.
	shown := regexp.MustCompile(`(?s)password +(\S+).*token +(\S+).*Resume with:\n(.* --actor-port 0 --mcp-port 0 --web-port 0)\n`).
		FindStringSubmatch(said)
	if shown == nil {
		t.Fatalf("the launcher said:\n%s", said)
	}
	p := must(drive.Start(t.Context(), exec.Command("sh", "-c", "exec "+shown[3]+" --json")))(t)
	defer p.Kill()
	if p.Owner.Password != "" || p.MCP.Token != shown[2] || filepath.Dir(p.DataDir) != temp {
		t.Errorf("resumed as %+v", p.Ready)
	}
	(&instance{Process: p, t: t, password: shown[1]}).owner()
	check(t, p.Stop()) // by SIGTERM
}

func TestSignalWhileStarting(t *testing.T) {
	t.Parallel()
	dir := newDir(t)
	cmd := testkit.Command(t, defenseArgs(dir)...)
	check(t, cmd.Start())
	defer cmd.Process.Kill() //nolint:errcheck // it has normally exited
	testkit.Eventually(t, "the directory", func() bool {
		_, err := os.Stat(dir)
		return err == nil
	})
	check(t, cmd.Process.Signal(syscall.SIGTERM))
	check(t, cmd.Wait())
	launch(t, defenseArgs(dir)...).act(t, "first", 0, inspect)
}
