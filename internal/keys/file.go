package keys

import (
	"errors"
	"os"
	"path/filepath"
)

// WritePrivate replaces the file at path with data, readable by its owner
// alone. A crash leaves the old file or the new one, never a part.
func WritePrivate(path string, data []byte) error {
	return Stage(path, data, func(*os.File) error { return nil }, Rename)
}

// Stage writes data to a private file beside path, lets prepare adjust it, syncs it, and has finish put it in place.
func Stage(path string, data []byte, prepare func(*os.File) error, finish func(temporary, path string) error) error {
	f, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".*")
	if err != nil {
		return err
	}
	defer os.Remove(f.Name())
	_, err = f.Write(data)
	if err := errors.Join(err, prepare(f), f.Sync(), f.Close()); err != nil {
		return err
	}
	return finish(f.Name(), path)
}

// Rename is durable once it returns.
func Rename(from, to string) error { return settle(os.Rename(from, to), to) }

func settle(err error, path string) error {
	if err != nil {
		return err
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
