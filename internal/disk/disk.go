// Package disk writes private files so that a crash leaves the old one or the new one, never a part.
package disk

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// Write replaces the file at path with data, readable by its owner alone.
func Write(path string, data []byte) error { return Stage(path, data, nil, Rename) }

// Create is [Write], but leaves alone a file that is already there.
func Create(path string, data []byte) error {
	return Stage(path, data, nil, func(temporary, path string) error {
		if err := os.Link(temporary, path); errors.Is(err, fs.ErrExist) {
			return nil
		} else if err != nil {
			return err
		}
		return syncName(path)
	})
}

// Stage writes data to a private file beside path, lets any prepare adjust it,
// syncs it, and has finish put it in place. If the process is killed first, the
// next write to that directory removes the file.
func Stage(path string, data []byte, prepare func(*os.File) error, finish func(temporary, path string) error) error {
	f, err := newTemporaryFile(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer f.Close() // last, since closing it marks it as abandoned
	defer os.Remove(f.Name())
	if _, err := f.Write(data); err != nil {
		return err
	}
	if prepare != nil {
		if err := prepare(f); err != nil {
			return err
		}
	}
	if err := f.Sync(); err != nil {
		return err
	}
	return finish(f.Name(), path)
}

// Rename is durable once it returns.
func Rename(from, to string) error {
	if err := os.Rename(from, to); err != nil {
		return err
	}
	return syncName(to)
}

func syncName(path string) error {
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// ErrLocked means that another process holds a directory.
var ErrLocked = errors.New("another process is using the directory")

// Lock holds a directory for this process, until the file is closed or the process dies.
func Lock(dir string) (*os.File, error) {
	f, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	if err := tryLock(f); err != nil {
		f.Close()
		if errors.Is(err, syscall.EWOULDBLOCK) {
			return nil, ErrLocked
		}
		return nil, err
	}
	return f, nil
}
