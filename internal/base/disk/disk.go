// Package disk writes private files so that a crash leaves the old one or the new one, never a part.
package disk

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// Write replaces the file at path with data, readable by its owner alone.
func Write(path string, data []byte) error { return Stage(path, data, nil, Rename) }

// Create is [Write], but leaves alone a file that is already there.
func Create(path string, data []byte) error {
	return Stage(path, data, nil, func(temporary, path string) error {
		err := os.Link(temporary, path) // unlike a rename, this never replaces a file
		if errors.Is(err, fs.ErrExist) {
			return nil
		}
		if err != nil {
			return err
		}
		return syncParent(path)
	})
}

// Stage writes data to a private temporary file beside path. It calls prepare, unless that is
// nil, to adjust the file's owner or mode. It then syncs the file, and calls finish to
// move it into place. If the process is killed before that, the next write to
// the same directory removes the temporary file.
func Stage(path string, data []byte, prepare func(*os.File) error, finish func(temporary, path string) error) error {
	f, err := newTemporaryFile(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer f.Close() // runs last, because closing releases the lock that marks the file as in use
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

// Rename is [os.Rename], but the new name survives a crash once it returns.
func Rename(from, to string) error {
	if err := os.Rename(from, to); err != nil {
		return err
	}
	return syncParent(to)
}

// syncParent makes a change to the directory that holds path durable.
func syncParent(path string) error {
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
