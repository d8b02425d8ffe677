package install

import (
	"errors"
	"io"
	"io/fs"
	"os"
)

// copyDatabaseFile copies an SQLite database that is not in use. It also copies any
// write-ahead log, which holds the last commits of a database that was not closed properly.
func copyDatabaseFile(to, from string) error {
	if err := copyFile(to, from); err != nil {
		return err
	}
	if err := copyFile(to+"-wal", from+"-wal"); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func copyFile(to, from string) error {
	in, err := os.Open(from)
	if err != nil {
		return err
	}
	defer in.Close()
	out, err := os.OpenFile(to, os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(out, in)
	return errors.Join(err, out.Sync(), out.Close())
}
