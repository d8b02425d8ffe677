package install

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/dungeonq/dungeonq/internal/base/database"
	"github.com/dungeonq/dungeonq/internal/base/disk"
	"github.com/dungeonq/dungeonq/internal/base/refusal"
)

// ErrBackup refuses a file that cannot be written as a backup, or restored.
var ErrBackup = refusal.New(refusal.Invalid, "BACKUP_INVALID", "That is not a usable backup.")

// Backup writes a snapshot of the database, whether SQLite or PostgreSQL, to a new SQLite
// file. It does not upgrade anything, so the release that runs the database can restore the file.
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
		return ErrBackup.Withf("%s exists; name a new file.", path)
	}
	err = writeCopy(ctx, db, path)
	if _, ok := errors.AsType[*os.PathError](err); ok {
		return ErrBackup.Withf("%v; name a file in a directory that you can write to.", err)
	}
	return err
}

// writeCopy copies db to path. The file appears only once it is complete and synced.
func writeCopy(ctx context.Context, db *database.DB, path string) error {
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
