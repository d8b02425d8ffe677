// Command upgradefixtures uses a released binary as its users would, and saves what that leaves
// behind for the upgrade tests. Run it through scripts/upgrade-fixtures.sh.
package main

import (
	"bytes"
	"embed"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/dungeonq/dungeonq/test/fixture"
)

//go:embed files
var files embed.FS

func main() {
	if len(os.Args) != 3 {
		fmt.Fprintln(os.Stderr, "usage: upgradefixtures BINARY OUTPUT-DIRECTORY")
		os.Exit(2)
	}
	for _, recipe := range []struct {
		name string
		make func(*maker)
	}{
		{"serve-sqlite", makeSQLite},
		{"serve-postgres", makePostgres},
		{"defense", makeDefenseLab},
		{"assistant-approved", makeApprovedAssistantLab},
		{"assistant-completed", makeCompletedAssistantLab},
		{"study-and-proof", makeStudyAndProof},
	} {
		fmt.Println("Making", recipe.name)
		m := newMaker(os.Args[1])
		recipe.make(m)
		m.save(filepath.Join(os.Args[2], recipe.name))
		m.cleanUp()
	}
}

// A maker builds one fixture in a temporary directory. It is the [fixture.T] of this program.
type maker struct {
	program  fixture.Program
	facts    fixture.Facts
	cleanups []func()
}

func newMaker(binary string) *maker {
	m := &maker{}
	dir, err := os.MkdirTemp("", "fixture")
	fixture.Check(m, "make a temporary directory", err)
	m.Cleanup(func() { os.RemoveAll(dir) })
	m.program = fixture.Program{T: m, Path: binary, Dir: dir}
	return m
}

func (*maker) Helper() {}

func (m *maker) Cleanup(f func()) { m.cleanups = append(m.cleanups, f) }

func (m *maker) Fatalf(format string, args ...any) {
	fmt.Fprintf(os.Stderr, format+"\n", args...)
	m.cleanUp()
	os.Exit(1)
}

func (m *maker) cleanUp() {
	for _, cleanup := range slices.Backward(m.cleanups) {
		cleanup()
	}
}

// write makes a private file in the fixture.
func (m *maker) write(name string, content []byte) {
	path := filepath.Join(m.program.Dir, name)
	fixture.Check(m, "make the directory of "+name, os.MkdirAll(filepath.Dir(path), 0o700))
	fixture.Check(m, "write "+name, os.WriteFile(path, content, 0o600))
}

// embedded returns a file of the files directory.
func (m *maker) embedded(name string) []byte {
	content, err := files.ReadFile("files/" + name)
	fixture.Check(m, "read "+name, err)
	return content
}

// export saves the installation's public key, and an export under it.
func (m *maker) export(name string, flags ...string) {
	m.write("key.pem", m.program.Run("key", "--data-dir", "data"))
	m.program.Run(append([]string{"export", "--data-dir", "data", "--out", name}, flags...)...)
	m.facts.Evidence = append(m.facts.Evidence, name)
}

// save writes the archive and its facts side by side.
func (m *maker) save(base string) {
	m.refuseLocalPaths()
	m.facts.MadeAt = time.Now().UTC().Truncate(time.Second)
	fixture.Pack(m, m.program.Dir, base+".tar.gz")
	m.facts.Write(m, base+".json")
}

// refuseLocalPaths does what scripts/audit.sh cannot, since that does not look inside archives.
func (m *maker) refuseLocalPaths() {
	dir := os.DirFS(m.program.Dir)
	err := fs.WalkDir(dir, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := fs.ReadFile(dir, name)
		if err != nil {
			return err
		}
		for _, path := range []string{m.program.Dir, m.program.Path, "/home/", "/Users/"} {
			if bytes.Contains(content, []byte(path)) {
				return fmt.Errorf("%s holds %s", name, path)
			}
		}
		return nil
	})
	fixture.Check(m, "look for this machine's paths", err)
}
