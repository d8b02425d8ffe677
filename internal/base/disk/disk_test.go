package disk_test

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/dungeonq/dungeonq/internal/base/disk"
)

func TestWriteReplacesAFileAndCreateDoesNot(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "file")
	for _, step := range []struct {
		write      func(string, []byte) error
		data, want string
	}{{disk.Create, "first", "first"}, {disk.Create, "second", "first"}, {disk.Write, "third", "third"}} {
		if err := step.write(path, []byte(step.data)); err != nil {
			t.Fatal(err)
		}
		if got, err := os.ReadFile(path); string(got) != step.want {
			t.Errorf("after writing %q the file holds %q (%v), want %q", step.data, got, err, step.want)
		}
	}
	if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the file is not private: %v, %v", info, err)
	}
	if entries, err := os.ReadDir(dir); len(entries) != 1 {
		t.Errorf("the directory holds %v (%v)", entries, err)
	}
}

func TestALockLastsUntilItIsClosed(t *testing.T) {
	dir := t.TempDir()
	first, err := disk.Lock(dir)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := disk.Lock(dir); !errors.Is(err, disk.ErrLocked) {
		t.Errorf("a second lock gave %v", err)
	}
	first.Close()
	second, err := disk.Lock(dir)
	if err != nil {
		t.Fatal(err)
	}
	second.Close()
}
