package server

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"time"

	"github.com/dungeonq/dungeonq/internal/alert"
	"github.com/dungeonq/dungeonq/internal/auth"
	"github.com/dungeonq/dungeonq/internal/disk"
	"github.com/dungeonq/dungeonq/internal/journal"
	"github.com/dungeonq/dungeonq/internal/keys"
	"github.com/dungeonq/dungeonq/internal/store"
)

func alone(ctx context.Context, db *store.DB) error {
	shared, err := db.Shared(ctx)
	if shared {
		return ErrInUse.Saying("a replica is connected to the database; stop them all first.")
	}
	return err
}

// Restore makes a backup the installation's database. All of its checks and
// changes are made on a copy, so a refusal leaves everything as it was.
func (h Home) Restore(ctx context.Context, path string) error {
	if _, err := keys.Load(h.keyFile()); err != nil {
		return ErrKey.Saying("%v; a backup holds no key, so put the installation's key file there first.", err)
	}
	lock, marker, err := h.Dir.hold()
	if err != nil {
		return err
	}
	defer lock.Close()
	work, err := os.MkdirTemp(string(h.Dir), "."+markerFile) // a name that Inspect passes over
	if err != nil {
		return err
	}
	defer os.RemoveAll(work)
	staged, err := Home{Dir: Dir(work), Key: h.keyFile()}.stage(ctx, path)
	if err != nil {
		return err
	}
	if h.Database.IsZero() {
		if err = errors.Join(staged.Close(), Dir(work).whole()); err == nil {
			err = h.Dir.replaceDatabase(Dir(work).DatabaseFile())
		}
	} else {
		err = errors.Join(h.fill(ctx, staged), staged.Close())
	}
	if err == nil && marker.Instance == "" { // last, so that a refusal leaves no installation behind
		_, err = h.Dir.mark(Marker{Mode: liveMode})
	}
	return err
}

func (h Home) stage(ctx context.Context, path string) (*Installation, error) {
	invalid := ErrBackup.Saying("%s is not a whole backup; name a file that `dungeonq backup` wrote.", path)
	if err := copyFile(h.Dir.DatabaseFile(), path); err != nil {
		return nil, ErrBackup.Saying("%v.", err)
	}
	// A database that a restore set aside after a crash has its last commits there.
	if err := copyFile(h.Dir.DatabaseFile()+"-wal", path+"-wal"); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, ErrBackup.Saying("%v.", err)
	}
	i, err := h.open(ctx, time.Now, func() error { return invalid })
	if errors.Is(err, ErrKey) || errors.Is(err, store.ErrNewer) {
		return nil, err
	} else if err != nil {
		return nil, invalid
	}
	last, err := i.Notary.Audit(i.DB.Read(ctx))
	if err == nil {
		err = i.DB.Update(ctx, func(tx *store.Tx) error {
			i.Notary.Begin(tx, i.ID, last)
			i.Outbox.Tell(tx, journal.Fact{Kind: "RESTORED", Subject: i.ID, Details: struct {
				From string `json:"fromCheckpoint"`
			}{last.Note}}, alert.Message{Topic: alert.Security, Title: "The installation was restored from a backup", Path: "/journal"})
			auth.Restored(tx)
			i.NewControl("").Restored(tx)
			return nil
		})
	}
	if err != nil {
		i.Close()
	}
	return i, err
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

// replaceDatabase sets the old one aside with its write-ahead log, which would corrupt the new.
func (d Dir) replaceDatabase(with string) error {
	aside := d.Path("replaced-" + time.Now().UTC().Format("20060102T150405.000") + ".db")
	for _, err := range []error{os.Link(d.DatabaseFile(), aside), os.Link(d.DatabaseFile()+"-wal", aside+"-wal")} {
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	if err := errors.Join(os.RemoveAll(d.DatabaseFile()+"-wal"), os.RemoveAll(d.DatabaseFile()+"-shm")); err != nil {
		return err
	}
	return disk.Rename(with, d.DatabaseFile())
}

func (h Home) fill(ctx context.Context, from *Installation) error {
	db, err := store.Open(ctx, h.database(), store.Schema, time.Now)
	if err != nil {
		return err
	}
	defer db.Close()
	if err := alone(ctx, db); err != nil {
		return err
	}
	if there, err := journal.Installed(db.Read(ctx)); store.Or(err, nil) != nil || there.ID != "" && there.ID != from.ID {
		return cmp.Or(err, error(ErrForeign.Saying("the database holds another installation; restore into an empty one.")))
	}
	return copyDatabase(ctx, db, from.DB)
}
