package evidence

import (
	"archive/zip"
	"cmp"
	"compress/flate"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/dungeonq/dungeonq/internal/disk"
	"github.com/dungeonq/dungeonq/internal/record"
)

var (
	errOutExists   = record.Refuse(record.Conflict, "OUT_EXISTS", "The directory exists.")
	errOutUnusable = record.Refuse(record.Invalid, "OUT_UNUSABLE", "The directory cannot be made.")
)

// NewDirectory makes a private directory for evidence. It never reuses one.
func NewDirectory(path string) error {
	path = filepath.Clean(path)
	err := os.MkdirAll(filepath.Dir(path), 0o700)
	if err == nil {
		err = os.Mkdir(path, 0o700)
	}
	switch {
	case errors.Is(err, fs.ErrExist):
		return errOutExists.Saying("%s exists, and was left as it is; give --out a new directory.", path)
	case err != nil:
		return errOutUnusable.Saying("%v; give --out a new directory that you can write.", err)
	}
	return nil
}

// ToDirectory writes the export into a new directory, whole or not at all, even if the process is killed.
func (e Export) ToDirectory(ctx context.Context, dir string) (Tally, error) {
	dir = filepath.Clean(dir)
	if err := NewDirectory(dir); err != nil { // so that a name that cannot be used is refused before the work
		return Tally{}, err
	}
	if err := os.Remove(dir); err != nil {
		return Tally{}, err
	}
	work, err := disk.NewWorkDir(filepath.Dir(dir))
	if err != nil {
		return Tally{}, err
	}
	defer work.Remove()
	staged := filepath.Join(work.Path, "export")
	tally, err := e.writeFiles(ctx, staged)
	if err != nil {
		return Tally{}, err
	}
	return tally, os.Rename(staged, dir)
}

func (e Export) writeFiles(ctx context.Context, dir string) (Tally, error) {
	var open *os.File
	finish := func() error {
		if open == nil {
			return nil
		}
		return open.Close()
	}
	tally, err := e.Write(ctx, func(name string) (_ io.Writer, err error) {
		path := filepath.Join(dir, name)
		if err := cmp.Or(finish(), os.MkdirAll(filepath.Dir(path), 0o700)); err != nil {
			return nil, err
		}
		open, err = os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		return open, err
	})
	if closeErr := finish(); err == nil {
		err = closeErr
	}
	return tally, err
}

// ToZip streams the export as an archive, which verifies as it is.
func (e Export) ToZip(ctx context.Context, w io.Writer) error {
	archive := zip.NewWriter(w)
	archive.RegisterCompressor(zip.Deflate, func(w io.Writer) (io.WriteCloser, error) { return flate.NewWriter(w, flate.BestSpeed) })
	if _, err := e.Write(ctx, func(name string) (io.Writer, error) {
		return archive.CreateHeader(&zip.FileHeader{Name: name, Method: zip.Deflate, Modified: e.Notary.DB.Now()})
	}); err != nil {
		return err
	}
	return archive.Close()
}
