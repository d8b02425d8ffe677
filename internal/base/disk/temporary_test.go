package disk_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/dungeonq/dungeonq/internal/base/disk"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantEntries(t *testing.T, dir string, want int) {
	t.Helper()
	if entries, err := os.ReadDir(dir); err != nil || len(entries) != want {
		t.Fatalf("the directory holds %v, %v; want %d entries", entries, err, want)
	}
}

func TestTheNextWriteRemovesWhatAKilledProcessLeft(t *testing.T) {
	const variable = "DISK_TEST_DIE_IN"
	if dir := os.Getenv(variable); dir != "" { // this is the process that is killed
		work, err := disk.NewWorkDir(dir)
		check(t, err)
		check(t, os.WriteFile(filepath.Join(work.Path, "partial"), nil, 0o600))
		check(t, disk.Stage(filepath.Join(dir, "secret"), []byte("made up"), func(f *os.File) error { return f.Chmod(0o400) },
			func(_, _ string) error {
				check(t, syscall.Kill(os.Getpid(), syscall.SIGKILL))
				select {}
			}))
	}
	dir := t.TempDir()
	child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), variable+"="+dir)
	if child.Run() == nil {
		t.Fatal("the process was not killed")
	}
	wantEntries(t, dir, 2)
	check(t, disk.Write(filepath.Join(dir, "secret"), nil))
	wantEntries(t, dir, 1)
}

func TestWhatIsInUseOrNotOursStays(t *testing.T) {
	dir, elsewhere := t.TempDir(), t.TempDir()
	for _, name := range []string{".dungeonq-tmp-notes", ".backup2027", ".secret.1"} {
		check(t, os.WriteFile(filepath.Join(dir, name), nil, 0o600))
	}
	check(t, os.WriteFile(filepath.Join(elsewhere, "lock"), nil, 0o600))
	check(t, os.Symlink(elsewhere, filepath.Join(dir, ".dungeonq-tmp-AAAAAAAAAAAAAAAAAAAAAAAAAA")))
	work, err := disk.NewWorkDir(dir)
	check(t, err)
	check(t, disk.Stage(filepath.Join(dir, "secret"), nil, nil, func(temporary, path string) error {
		disk.RemoveAbandoned(dir)
		wantEntries(t, dir, 6)
		return disk.Rename(temporary, path)
	}))
	work.Remove()
	wantEntries(t, dir, 5)
	wantEntries(t, elsewhere, 1)
}
