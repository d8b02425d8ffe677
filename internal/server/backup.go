package server

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/dungeonq/dungeonq/internal/disk"
	"github.com/dungeonq/dungeonq/internal/record"
	"github.com/dungeonq/dungeonq/internal/store"
)

// ErrBackup refuses a file that cannot be written as a backup, or restored.
var ErrBackup = record.Refuse(record.Invalid, "BACKUP_INVALID", "That is not a usable backup.")

func copyDatabase(ctx context.Context, to, from *store.DB) error {
	return from.View(ctx, func(r store.Reader) error {
		return to.Update(ctx, func(tx *store.Tx) error {
			return cmp.Or(store.Copy(tx, r), alone(ctx, to)) // one may have started meanwhile
		})
	})
}

// whole checks that closing moved everything into the main file, since SQLite does not say when that fails.
func (d Dir) whole() error {
	if _, err := os.Stat(d.DatabaseFile() + "-wal"); err == nil {
		return errors.New("the copy could not be finished; is the disk full?")
	}
	return nil
}

// Backup writes one moment of the database, whichever kind it is, to a new SQLite file.
func (i *Installation) Backup(ctx context.Context, path string) error {
	if _, err := os.Lstat(path); err == nil {
		return ErrBackup.Saying("%s exists; name a new file.", path)
	}
	work, err := os.MkdirTemp(filepath.Dir(path), ".backup")
	if err != nil {
		return ErrBackup.Saying("%v; name a file in a directory that you can write to.", err)
	}
	defer os.RemoveAll(work)
	file, err := store.Open(ctx, Dir(work).DatabaseFile(), store.Schema, time.Now)
	if err != nil {
		return err
	}
	if err := errors.Join(copyDatabase(ctx, file, i.DB), file.Close(), Dir(work).whole()); err != nil {
		return err
	}
	return disk.Rename(Dir(work).DatabaseFile(), path)
}
