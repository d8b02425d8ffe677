package export

import (
	"archive/zip"
	"compress/flate"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/dungeonq/dungeonq/internal/audit/format"
	"github.com/dungeonq/dungeonq/internal/base/disk"
	"github.com/dungeonq/dungeonq/internal/base/refusal"
)

var (
	errOutExists   = refusal.New(refusal.Conflict, "OUT_EXISTS", "The directory exists.")
	errOutUnusable = refusal.New(refusal.Invalid, "OUT_UNUSABLE", "The directory cannot be made.")
)

// NewDirectory makes a directory for evidence that only its owner can read. It refuses one that exists.
func NewDirectory(path string) error {
	path = filepath.Clean(path)
	err := os.MkdirAll(filepath.Dir(path), 0o700)
	if err == nil {
		err = os.Mkdir(path, 0o700)
	}
	if errors.Is(err, fs.ErrExist) {
		return errOutExists.Withf("%s exists, and was left as it is; give --out a new directory.", path)
	}
	if err != nil {
		return errOutUnusable.Withf("%v; give --out a new directory that you can write.", err)
	}
	return nil
}

// ToDirectory writes the export into a new directory. The directory appears whole or not at all, even if the process is killed.
func (r Request) ToDirectory(ctx context.Context, dir string) (format.Tally, error) {
	dir = filepath.Clean(dir)
	// Making and removing the directory refuses an unusable name before the work is done.
	if err := NewDirectory(dir); err != nil {
		return format.Tally{}, err
	}
	if err := os.Remove(dir); err != nil {
		return format.Tally{}, err
	}
	work, err := disk.NewWorkDir(filepath.Dir(dir))
	if err != nil {
		return format.Tally{}, fmt.Errorf("make a temporary directory: %w", err)
	}
	defer work.Remove()

	staged := &directoryWriter{dir: filepath.Join(work.Path, "export")}
	tally, err := r.write(ctx, staged.create)
	closeErr := staged.closeFile()
	if err != nil {
		return format.Tally{}, err
	}
	if closeErr != nil {
		return format.Tally{}, closeErr
	}
	if err := os.Rename(staged.dir, dir); err != nil {
		return format.Tally{}, fmt.Errorf("move the export into place: %w", err)
	}
	return tally, nil
}

// A directoryWriter creates files in a directory, and keeps one open at a time.
type directoryWriter struct {
	dir  string
	file *os.File
}

func (d *directoryWriter) create(name string) (io.Writer, error) {
	if err := d.closeFile(); err != nil {
		return nil, err
	}
	path := filepath.Join(d.dir, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, err
	}
	d.file = file
	return file, nil
}

func (d *directoryWriter) closeFile() error {
	if d.file == nil {
		return nil
	}
	err := d.file.Close()
	d.file = nil
	return err
}

// ToZip streams the export as a zip archive, which can be verified without unpacking it.
func (r Request) ToZip(ctx context.Context, w io.Writer) error {
	archive := zip.NewWriter(w)
	archive.RegisterCompressor(zip.Deflate, func(w io.Writer) (io.WriteCloser, error) { return flate.NewWriter(w, flate.BestSpeed) })
	create := func(name string) (io.Writer, error) {
		return archive.CreateHeader(&zip.FileHeader{Name: name, Method: zip.Deflate, Modified: r.Checkpointer.DB.Now()})
	}
	if _, err := r.write(ctx, create); err != nil {
		return err
	}
	return archive.Close()
}
