package install_test

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/dungeonq/dungeonq/internal/base/keyring"
	"github.com/dungeonq/dungeonq/internal/config"
	"github.com/dungeonq/dungeonq/internal/install"
)

func noError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

// emptyDir has a semicolon in its name, which must not be taken for the start of a remedy.
func emptyDir(t *testing.T) install.Dir {
	dir := filepath.Join(t.TempDir(), "data; new")
	noError(t, os.Mkdir(dir, 0o700))
	return install.Dir(dir)
}

func TestInspectInfersWhatADirectoryIsFor(t *testing.T) {
	for name, c := range map[string]struct {
		files []string
		perm  os.FileMode
		mode  string
		err   error
	}{
		"empty":                   {perm: 0o700},
		"a new volume":            {files: []string{"lost+found", ".DS_Store"}, perm: 0o700},
		"a configuration":         {files: []string{config.FileName, "webhook-secret"}, perm: 0o700, mode: install.LiveMode},
		"a key alone":             {files: []string{"key"}, perm: 0o700, mode: install.LiveMode},
		"a key among other files": {files: []string{"key", "notes"}, perm: 0o700, err: install.ErrForeign},
		"a damaged marker":        {files: []string{"instance.json"}, perm: 0o700, err: install.ErrForeign},
		"open to others":          {perm: 0o750, err: install.ErrNotPrivate},
		"open, and not ours":      {files: []string{"notes"}, perm: 0o755, err: install.ErrForeign},
	} {
		t.Run(name, func(t *testing.T) {
			dir := emptyDir(t)
			for _, file := range c.files {
				if file == "key" {
					noError(t, keyring.Create(dir.KeyFile()))
				} else {
					noError(t, os.WriteFile(dir.Path(file), nil, 0o600))
				}
			}
			noError(t, os.Chmod(string(dir), c.perm))
			marker, err := dir.Inspect()
			wantError(t, err, c.err)
			if marker.Mode != c.mode {
				t.Errorf("the mode is %q, want %q", marker.Mode, c.mode)
			}
		})
	}
}

func TestADirectoryIsClaimedByOneServerWithTheSameSettings(t *testing.T) {
	dir := emptyDir(t)
	want := install.Marker{Mode: "defense", Preset: []byte(`{"seed":1}`)}
	lock, first, err := dir.Claim(want)
	noError(t, err)
	wantError(t, dir.CheckAvailable(want), install.ErrInUse)
	noError(t, lock.Close())

	wantError(t, dir.CheckAvailable(install.Marker{Mode: "defense", Preset: []byte(`{"seed":2}`)}), install.ErrMismatch)
	wantError(t, dir.Prepare(), install.ErrForeign)

	lock, second, err := dir.Claim(want)
	noError(t, err)
	defer lock.Close()
	if first.Instance == "" || second.Instance != first.Instance {
		t.Errorf("the instance was %q, and is now %q", first.Instance, second.Instance)
	}
}
