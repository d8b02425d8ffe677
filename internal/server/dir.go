package server

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/dungeonq/dungeonq/internal/canon"
	"github.com/dungeonq/dungeonq/internal/config"
	"github.com/dungeonq/dungeonq/internal/disk"
	"github.com/dungeonq/dungeonq/internal/keys"
	"github.com/dungeonq/dungeonq/internal/record"
	"github.com/dungeonq/dungeonq/internal/secret"
)

// Refusals of a data directory. Each leaves it as it was.
var (
	ErrNotPrivate = record.Refuse(record.Invalid, "STORAGE_NOT_PRIVATE", "The data directory is not private.")
	ErrForeign    = record.Refuse(record.Invalid, "STORAGE_FOREIGN", "The data directory belongs to something else.")
	ErrMismatch   = record.Refuse(record.Invalid, "INSTANCE_MISMATCH", "The data directory was made with other settings.")
	ErrInUse      = record.Refuse(record.Invalid, "INSTANCE_RUNNING", "A server is already running there.")
	ErrNoInstall  = record.Refuse(record.Invalid, "INSTALLATION_NOT_FOUND", "There is no installation there.")
)

const (
	markerFile = "instance.json"
	liveMode   = "serve"
)

// A Marker says what a data directory is for. It is the first file written there.
type Marker struct {
	Instance string         `json:"instance"`
	Mode     string         `json:"mode"`            // the command that runs it
	Preset   jsontext.Value `json:"preset,omitzero"` // what a lab was made with
}

// A Dir is a data directory.
type Dir string

// Path returns the path of something in the directory.
func (d Dir) Path(elem ...string) string {
	return filepath.Join(append([]string{string(d)}, elem...)...)
}

// Inspect changes nothing. It returns the zero Marker for a directory that is missing or empty.
func (d Dir) Inspect() (Marker, error) {
	info, err := os.Stat(string(d))
	if errors.Is(err, fs.ErrNotExist) {
		return Marker{}, nil
	} else if err != nil {
		return Marker{}, ErrForeign.Saying("%v; choose another --data-dir.", err)
	}
	if !info.IsDir() {
		return Marker{}, ErrForeign.Saying("%s is a file; give --data-dir a directory.", d)
	}
	if stat, ok := info.Sys().(*syscall.Stat_t); ok && int(stat.Uid) != os.Geteuid() {
		return Marker{}, ErrNotPrivate.Saying("%s belongs to another user; run as that user, or choose another --data-dir.", d)
	}
	entries, err := os.ReadDir(string(d))
	if err != nil {
		return Marker{}, ErrForeign.Saying("%v; choose another --data-dir.", err)
	}
	entries = slices.DeleteFunc(entries, func(e fs.DirEntry) bool { return !isContent(e) })
	var m Marker
	text, err := os.ReadFile(d.Path(markerFile))
	// Before the mode, lest the remedy be to lock others out of something that is not ours.
	if (err != nil || json.Unmarshal(text, &m) != nil || m.Instance == "") && len(entries) > 0 {
		_, errKey := keys.Load(d.KeyFile())
		if _, err := os.Stat(d.Path(config.FileName)); err != nil && (errKey != nil || len(entries) > 1) {
			return Marker{}, ErrForeign.Saying("%s holds files that are not DungeonQ's; choose an empty or new --data-dir.", d)
		}
		m = Marker{Mode: liveMode} // given a configuration or a key, and not yet started
	}
	if info.Mode().Perm()&0o077 != 0 {
		return Marker{}, ErrNotPrivate.Saying("other users can open %s; run: chmod 700 %s", d, canon.ShellWord(string(d)))
	}
	return m, nil
}

// isContent passes over what a new volume or a killed process leaves. Earlier releases named their leftovers after the marker.
func isContent(e fs.DirEntry) bool {
	name := e.Name()
	return name != "lost+found" && name != ".DS_Store" && !disk.IsTemporary(name) && !strings.HasPrefix(name, "."+markerFile)
}

func (d Dir) lock() (*os.File, error) {
	f, err := disk.Lock(string(d))
	if errors.Is(err, disk.ErrLocked) {
		return nil, ErrInUse.Saying("a server is already running in %s; stop it first, or choose another --data-dir.", d)
	}
	return f, err
}

// hold creates and locks the directory, and returns what it is for.
func (d Dir) hold() (lock *os.File, m Marker, err error) {
	if err := os.MkdirAll(string(d), 0o700); err != nil {
		return nil, m, ErrForeign.Saying("%v; choose a --data-dir that you can write to.", err)
	}
	if lock, err = d.lock(); err != nil {
		return nil, m, err
	}
	if m, err = d.Inspect(); err != nil {
		lock.Close()
		return nil, m, err
	}
	disk.RemoveAbandoned(string(d))
	return lock, m, nil
}

// mark gives a new directory its purpose and its name.
func (d Dir) mark(m Marker) (Marker, error) {
	m.Instance = secret.ID("instance")
	return m, disk.Write(d.Path(markerFile), canon.JSON(m))
}

// claim holds the directory, and marks it if it is new.
func (d Dir) claim(want Marker) (*os.File, Marker, error) {
	lock, m, err := d.hold()
	if err != nil {
		return nil, m, err
	}
	if m.Instance == "" {
		m, err = d.mark(want)
	} else {
		err = d.match(m, want)
	}
	if err != nil {
		lock.Close()
		return nil, m, err
	}
	return lock, m, nil
}

// Prepare makes the directory of a live installation, or checks the one that is there.
func (d Dir) Prepare() error {
	if m, err := d.Inspect(); err != nil || m.Mode != "" {
		return cmp.Or(err, d.match(m, Marker{Mode: liveMode}))
	}
	lock, _, err := d.claim(Marker{Mode: liveMode})
	if err != nil {
		return err
	}
	return lock.Close()
}

// available refuses what claim would, but creates nothing.
func (d Dir) available(want Marker) error {
	m, err := d.Inspect()
	if err != nil || m.Mode == "" {
		return err
	}
	if err := d.match(m, want); err != nil {
		return err
	}
	lock, err := d.lock()
	if err != nil {
		return err
	}
	return lock.Close()
}

func (d Dir) match(have, want Marker) error {
	if have.Mode != want.Mode {
		return ErrForeign.Saying("%s was made by `dungeonq %s`; run that, or choose another --data-dir.", d, canon.Printable(have.Mode))
	}
	if string(have.Preset) != string(want.Preset) {
		return ErrMismatch.Saying(
			"%s was made with another scenario or other settings; leave them out to resume it, or choose another --data-dir.", d)
	}
	return nil
}
