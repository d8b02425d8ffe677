package main

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// goTest returns the real events of a package with one quiet pass and one test of the given body.
func goTest(t *testing.T, body string) []byte {
	t.Helper()
	if testing.Short() {
		t.Skip("left out by -short, because it runs the compiler")
	}
	dir := t.TempDir()
	source := `package sample
import "testing"
func TestGood(t *testing.T) { t.Log("chatter") }
func TestSample(t *testing.T) { ` + body + ` }`
	if err := os.WriteFile(filepath.Join(dir, "sample_test.go"), []byte(source), 0o600); err != nil {
		t.Fatal(err)
	}
	cmd := exec.CommandContext(t.Context(), "go", "test", "-json", "-vet=off", "sample_test.go")
	cmd.Dir = dir
	events, err := cmd.Output()
	if len(events) == 0 {
		t.Fatalf("go test printed nothing: %v", err)
	}
	return events
}

func TestVerdicts(t *testing.T) {
	for _, c := range []struct {
		name, body, allowedSkip string
		good                    bool
		shows, counts           string
	}{
		{"pass", ``, "", true, "ok ", "2 passed, 0 failed, 0 skipped"},
		{"failure", `t.Log("first"); t.Error("second")`, "", false, "first", "1 passed, 1 failed, 0 skipped"},
		{"broken build", `nonsense()`, "", false, "undefined: nonsense", "0 passed, 1 failed, 0 skipped"},
		{"crash", `go panic("boom"); select {}`, "", false, "panic: boom", "1 passed, 1 failed, 0 skipped"},
		{"skip", `t.Skip("no browser")`, "", true, "TestSample: sample_test.go:4: no browser", "1 passed, 0 failed, 1 skipped"},
		{"allowed skip", `t.Skip("data is absent")`, "is absent", true, "SKIP ", "1 passed, 0 failed, 1 skipped"},
		{"forbidden skip", `t.Skip("no browser")`, "is absent", false, "may not be skipped", "1 passed, 0 failed, 1 skipped"},
		{
			"silent skip of a subtest", `t.Run("sub", (*testing.T).SkipNow)`,
			"is absent", false, "TestSample/sub: no reason given", "2 passed, 0 failed, 1 skipped",
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			var out strings.Builder
			good := newReport(&out).run(bytes.NewReader(goTest(t, c.body)), c.allowedSkip)
			got := out.String()
			if good != c.good || !strings.Contains(got, c.shows) || !strings.HasSuffix(got, "\n"+c.counts+"\n") {
				t.Errorf("good = %v, want %v with %q and %q in:\n%s", good, c.good, c.shows, c.counts, got)
			}
			if strings.Contains(got, "chatter") {
				t.Errorf("a passing test's log is shown:\n%s", got)
			}
		})
	}
}

func TestListsTheTestsThatUseEitherDatabase(t *testing.T) {
	var out strings.Builder
	r := newReport(&out)
	events := goTest(t, `for range 2 { t.Run("sub", func(t *testing.T) { t.Attr("database", "either") }) }`)
	if !r.run(bytes.NewReader(events), "") {
		t.Fatal(&out)
	}
	if got, want := r.databaseTestList(), "command-line-arguments TestSample\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestIncompleteOutputFails(t *testing.T) {
	const begun = `{"Action":"start","Package":"p"}` + "\n" + `{"Action":"pass","Package":"p","Test":"TestA"}` + "\n"
	for name, events := range map[string]string{
		"empty":     "",
		"cut short": begun,
		"not JSON":  begun + `{"Action":"pass","Package":"p"}` + "\ngarbage\n",
	} {
		var out strings.Builder
		if newReport(&out).run(strings.NewReader(events), "") {
			t.Errorf("%s output is accepted:\n%s", name, &out)
		}
	}
}
