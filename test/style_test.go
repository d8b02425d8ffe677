package test

import (
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/dungeonq/dungeonq/internal/base/testkit"
)

// cmp.Or(a(), b()) reads as "stop at the first error", but Go calls b even when a has failed.
// So cmp.Or is only for default values, and errors are handled with "if err != nil".
func TestCmpOrIsNotUsedOnErrors(t *testing.T) {
	t.Parallel()
	list := exec.Command("go", "list", "-export", "-deps", "-f",
		`{{.ImportPath}}|{{.Export}}|{{if not .DepOnly}}{{range .GoFiles}}{{$.Dir}}/{{.}},{{end}}{{end}}`, "./...")
	list.Dir = testkit.Root(t)
	compiled := map[string]string{} // the file that holds each package's types
	var ours [][]string             // the source files of each of our packages, without its tests
	for line := range strings.Lines(testkit.Finish(t, list).Want(t, 0).Stdout) {
		fields := strings.Split(strings.TrimSpace(line), "|")
		compiled[fields[0]] = fields[1]
		if fields[2] != "" {
			ours = append(ours, strings.Split(strings.TrimSuffix(fields[2], ","), ","))
		}
	}
	positions := token.NewFileSet()
	imports := importer.ForCompiler(positions, "gc", func(path string) (io.ReadCloser, error) { return os.Open(compiled[path]) })

	sample := file(t, "sample.go", `package sample
		import "cmp"
		func f(a, b error, name string) (string, error) { return cmp.Or(name, "default"), cmp.Or(a, b) }`)
	if found := cmpOrOnErrors(t, positions, imports, []string{sample}); len(found) != 1 {
		t.Fatalf("the check should find one use in the sample, and found %v", found)
	}
	for _, files := range ours {
		for _, position := range cmpOrOnErrors(t, positions, imports, files) {
			t.Errorf("%s: cmp.Or is used on errors; use if err != nil, or errors.Join to report them all", position)
		}
	}
}

// cmpOrOnErrors type-checks the files of one package, and returns where they give errors to cmp.Or.
func cmpOrOnErrors(t *testing.T, positions *token.FileSet, imports types.Importer, paths []string) []token.Position {
	var files []*ast.File
	for _, path := range paths {
		files = append(files, must(parser.ParseFile(positions, path, nil, parser.SkipObjectResolution))(t))
	}
	info := &types.Info{Instances: map[*ast.Ident]types.Instance{}, Uses: map[*ast.Ident]types.Object{}}
	config := types.Config{Importer: imports}
	must(config.Check(files[0].Name.Name, positions, files, info))(t)

	errorType := types.Universe.Lookup("error").Type().Underlying().(*types.Interface)
	var found []token.Position
	for name, generic := range info.Instances {
		function, isFunction := info.Uses[name].(*types.Func)
		if isFunction && function.FullName() == "cmp.Or" && types.Implements(generic.TypeArgs.At(0), errorType) {
			found = append(found, positions.Position(name.Pos()))
		}
	}
	return found
}
