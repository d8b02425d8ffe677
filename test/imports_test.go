package test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/dungeonq/dungeonq/internal/testkit"
)

const internal = "github.com/dungeonq/dungeonq/internal/"

func TestImportGraph(t *testing.T) {
	t.Parallel()
	var (
		agentFacing = regexp.MustCompile(`^(assistant|decoy|incident|ingest|mcpserver|theme)(/|$)`)
		authority   = regexp.MustCompile(`^` + internal + `(auth|govern|keys|target)(/|$)`)
		pure        = regexp.MustCompile(`^(canon|document|record|scenario|schema|theme|world)(/|$)`)
		impure      = regexp.MustCompile(`^(os|net|syscall|log|time|database|crypto/rand|math/rand|github.com/google/uuid)(/|$)`)
		clock       = regexp.MustCompile(`\btime\.(Now|Since|Until|Sleep|After|AfterFunc|Tick|NewTimer|NewTicker|LoadLocation)\b`)
	)
	list := exec.Command("go", "list", "-deps", "-f",
		`{{.ImportPath}}|{{join .Imports " "}}|{{join .Deps " "}}|{{join .GoFiles " "}}`, "./internal/...")
	list.Dir = testkit.Root(t)
	ruled := 0
	for line := range strings.Lines(testkit.Finish(t, list).Want(t, 0).Stdout) {
		fields := strings.Split(line, "|")
		name, ours := strings.CutPrefix(fields[0], internal)
		if ours && agentFacing.MatchString(name) {
			ruled++
			for dep := range strings.FieldsSeq(fields[2]) {
				if authority.MatchString(dep) {
					t.Errorf("%s faces agents and reaches %s", name, dep)
				}
			}
		}
		if !ours || !pure.MatchString(name) {
			continue
		}
		ruled++
		for dep := range strings.FieldsSeq(fields[1]) {
			sibling, isSibling := strings.CutPrefix(dep, internal)
			if isSibling && !pure.MatchString(sibling) || impure.MatchString(dep) && (name != "record" || dep != "time") {
				t.Errorf("%s is pure and imports %s", name, dep)
			}
		}
		for file := range strings.FieldsSeq(fields[3]) {
			if use := clock.Find(must(os.ReadFile(filepath.Join(list.Dir, "internal", name, file)))(t)); use != nil {
				t.Errorf("%s/%s is pure and uses %s", name, file, use)
			}
		}
	}
	if ruled < 13 {
		t.Errorf("only %d rules found their package; was one renamed?", ruled)
	}
}

// The manual's table of packages names every one, and none imports from a row above its own.
func TestImportsPointDownTheTable(t *testing.T) {
	t.Parallel()
	_, table, _ := strings.Cut(string(must(os.ReadFile(filepath.Join(testkit.Root(t), "docs", "architecture.md")))(t)), "## Packages")
	rows := regexp.MustCompile(`(?m)^\|[^|]*`).FindAllString(table, -1)
	row := func(path string) int {
		name := strings.TrimPrefix(path, internal)
		if strings.HasPrefix(name, "target") {
			name = "target/*"
		}
		return slices.IndexFunc(rows, func(names string) bool { return strings.Contains(names, "`"+name+"`") })
	}
	list := exec.Command("go", "list", "-deps", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "./cmd/dungeonq")
	list.Dir = testkit.Root(t)
	for line := range strings.Lines(testkit.Finish(t, list).Want(t, 0, internal+"cli ").Stdout) {
		if !strings.HasPrefix(line, internal) {
			continue
		}
		paths := strings.Fields(line)
		if row(paths[0]) < 0 {
			t.Errorf("the table lacks %s", paths[0])
		}
		for _, imported := range paths[1:] {
			if strings.HasPrefix(imported, internal) && row(imported) < row(paths[0]) {
				t.Errorf("%s imports %s, from a row above", paths[0], imported)
			}
		}
	}
}
