package server

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/dungeonq/dungeonq/internal/disk"
	"github.com/dungeonq/dungeonq/internal/record"
	"github.com/dungeonq/dungeonq/internal/store"
)

// ErrBackup refuses a file that cannot be written as a backup, or restored.
var ErrBackup = record.Refuse(record.Invalid, "BACKUP_INVALID", "That is not a usable backup.")

// Backup writes one moment of the database, whichever kind it is, to a new SQLite
// file. The file has the database's own schema version, so the release that runs the database can restore it.
func (h Home) Backup(ctx context.Context, path string) error {
	db, err := h.connect(ctx)
	if err != nil {
		return err
	}
	defer db.Close()
	// A backup is of no use without its key, so say now if that is lost. Every schema version has the table that this reads.
	if _, _, err := h.identify(db.Read(ctx), h.Dir.noInstallation); err != nil {
		return err
	}
	if _, err := os.Lstat(path); err == nil {
		return ErrBackup.Saying("%s exists; name a new file.", path)
	}
	err = writeCopy(ctx, db, path)
	if _, ok := errors.AsType[*os.PathError](err); ok {
		return ErrBackup.Saying("%v; name a file in a directory that you can write to.", err)
	}
	return err
}

// writeCopy puts a whole, synced copy of db at path, or nothing.
func writeCopy(ctx context.Context, db *store.DB, path string) error {
	work, err := disk.NewWorkDir(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer work.Remove()
	staged := Dir(work.Path).DatabaseFile()
	if err := db.CopyTo(ctx, staged); err != nil {
		return err
	}
	return disk.Rename(staged, path)
}
