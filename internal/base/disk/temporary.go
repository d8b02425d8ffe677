package disk

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"syscall"
)

// A process that is killed cannot remove its temporary files, and they may hold
// a secret or a whole database. So each temporary file has a name that nothing
// else uses, and the process that made it holds a file lock on it. The system
// releases that lock when the process dies. A file that has such a name and can
// be locked is therefore abandoned, and safe to remove.
const (
	temporaryPrefix = ".dungeonq-tmp-"
	lockName        = "lock" // in a work directory; a network file system can lock a file, but not a directory
	maxAttempts     = 10
)

var temporaryName = regexp.MustCompile(`^` + regexp.QuoteMeta(temporaryPrefix) + `[A-Z2-7]{26,}$`)

// IsTemporary reports whether this package gave a file or directory its name.
func IsTemporary(name string) bool { return temporaryName.MatchString(name) }

// A WorkDir is a private temporary directory. If its process dies, the next [RemoveAbandoned] removes it.
type WorkDir struct {
	Path string
	lock *os.File
}

// NewWorkDir makes a work directory in parent, having removed what dead processes left there.
func NewWorkDir(parent string) (*WorkDir, error) {
	RemoveAbandoned(parent)
	for range maxAttempts {
		path := filepath.Join(parent, temporaryPrefix+rand.Text())
		if err := os.Mkdir(path, 0o700); err != nil {
			return nil, err
		}
		lock, err := createLocked(filepath.Join(path, lockName))
		if err == nil {
			return &WorkDir{Path: path, lock: lock}, nil
		}
		if !errors.Is(err, errTakenForAbandoned) && !errors.Is(err, fs.ErrNotExist) {
			os.RemoveAll(path)
			return nil, err
		}
	}
	return nil, fmt.Errorf("make a work directory in %s: %w", parent, errTakenForAbandoned)
}

// Remove deletes the directory. The lock file goes last, so that a removal that is cut short can be finished later.
func (w *WorkDir) Remove() {
	defer os.Remove(w.Path)
	defer w.lock.Close()
	entries, err := os.ReadDir(w.Path)
	if err != nil {
		return
	}
	for _, entry := range entries {
		if entry.Name() != lockName && os.RemoveAll(filepath.Join(w.Path, entry.Name())) != nil {
			return
		}
	}
	os.Remove(w.lock.Name())
}

// newTemporaryFile makes a temporary file in parent. It counts as in use until it is closed.
func newTemporaryFile(parent string) (*os.File, error) {
	RemoveAbandoned(parent)
	for range maxAttempts {
		f, err := createLocked(filepath.Join(parent, temporaryPrefix+rand.Text()))
		if !errors.Is(err, errTakenForAbandoned) {
			return f, err
		}
	}
	return nil, fmt.Errorf("make a temporary file in %s: %w", parent, errTakenForAbandoned)
}

// errTakenForAbandoned means that [RemoveAbandoned] removed a new file before its maker could lock it.
var errTakenForAbandoned = errors.New("another process removed it")

func createLocked(path string) (*os.File, error) {
	f, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, err
	}
	// Any other failure means that the file system has no locks. Nobody else can lock the file either, so it is safe.
	contended := errors.Is(tryLock(f), syscall.EWOULDBLOCK)
	if _, err := os.Lstat(path); err != nil || contended {
		f.Close()
		return nil, errTakenForAbandoned
	}
	return f, nil
}

// RemoveAbandoned removes the temporary files and work directories in dir whose
// processes have died. It follows no link, and leaves whatever it cannot lock.
func RemoveAbandoned(dir string) {
	entries, _ := os.ReadDir(dir) // the caller's own work reports a directory that it cannot use
	for _, entry := range entries {
		if !IsTemporary(entry.Name()) {
			continue
		}
		path := filepath.Join(dir, entry.Name())
		switch {
		case entry.IsDir():
			if lock, err := lockExisting(filepath.Join(path, lockName), os.O_RDWR); err == nil {
				(&WorkDir{Path: path, lock: lock}).Remove()
			} else if errors.Is(err, fs.ErrNotExist) {
				os.Remove(path) // which succeeds only if it is empty
			}
		case entry.Type().IsRegular():
			if f, err := lockExisting(path, os.O_RDONLY); err == nil { // it may have been made read-only
				os.Remove(path)
				f.Close()
			}
		}
	}
}

func lockExisting(path string, access int) (*os.File, error) {
	f, err := os.OpenFile(path, access|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	if err := tryLock(f); err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}
