package server

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"time"

	"github.com/dungeonq/dungeonq/internal/disk"
	"github.com/dungeonq/dungeonq/internal/keys"
	"github.com/dungeonq/dungeonq/internal/record"
	"github.com/dungeonq/dungeonq/internal/store"
)

// ErrUpgradePending refuses a command that would have to upgrade the database, which only a server does.
var ErrUpgradePending = record.Refuse(record.Conflict, "UPGRADE_PENDING",
	"The database is an older release's, and was left untouched. "+
		"Run this command with that release, or start this release's server first, which upgrades the database.")

// openToServe opens the installation for a server, which holds the directory. It creates or upgrades the database as needed.
func (h Home) openToServe(ctx context.Context, now func() time.Time) (*Installation, error) {
	exists, err := store.Exists(ctx, h.database())
	if err != nil {
		return nil, err
	}
	if !exists { // asked now, so that a refusal leaves no empty database behind
		if err := h.prepareNew(); err != nil {
			return nil, err
		}
	}
	db, err := store.Connect(ctx, h.database(), store.Schema, now)
	if err != nil {
		return nil, err
	}
	if err := h.upgrade(ctx, db); err != nil {
		db.Close()
		return nil, err
	}
	return h.load(ctx, db, h.prepareNew)
}

// upgrade commits the migrations only if the server can start on their result.
//
// This release's queries may not work on the old schema, so the checks read the
// upgraded data inside the transaction. The copy is made last, through another
// connection that still sees the old data, while no other process can write.
func (h Home) upgrade(ctx context.Context, db *store.DB) error {
	from := db.Version()
	if from == 0 || !db.NeedsUpgrade() {
		return db.Upgrade(ctx, nil)
	}
	slog.Info("upgrading the database", "from", from, "to", db.LatestVersion())
	return db.Upgrade(ctx, func(upgraded store.Reader) error {
		installed, ring, err := h.identify(upgraded, h.prepareNew)
		if err != nil {
			return err
		}
		if installed.ID == "" { // the older release never finished its first start
			return nil
		}
		if err := h.notary(db, ring).Check(upgraded); err != nil {
			return err
		}
		if _, err := keys.OpenAuthority(h.Dir.CertificateDir(), db.Now); err != nil {
			return err
		}
		if !h.Database.IsZero() {
			return nil
		}
		kept := h.Dir.datedFile(fmt.Sprint("before-upgrade-schema", from))
		if err := writeCopy(ctx, db, kept); err != nil {
			return fmt.Errorf("keep a copy of the database before upgrading it, which needs as much free space again: %w", err)
		}
		slog.Info("kept a copy of the database, which the older release can restore", "file", kept)
		return nil
	})
}

// datedFile names a database file that is set aside in the directory.
func (d Dir) datedFile(prefix string) string {
	return d.Path(prefix + "-" + time.Now().UTC().Format("20060102T150405.000") + ".db")
}

// stopIfUpgraded ends a replica that was cut off from the database while a newer
// release upgraded it. Otherwise it would keep taking calls that it may fail to record.
func (s *Server) stopIfUpgraded(ctx context.Context) error {
	err := s.DB.CheckVersion(ctx)
	if errors.Is(err, store.ErrNewer) {
		s.fail(err)
	}
	return err
}

// A temporaryCopy is an older release's database, upgraded so that this release can read it.
type temporaryCopy struct {
	db   *store.DB
	work *disk.WorkDir
}

func (c temporaryCopy) anchorFile() string { return Dir(c.work.Path).AnchorFile() }

func (c temporaryCopy) close() {
	c.db.Close()
	c.work.Remove()
}

func (h Home) upgradedCopy(ctx context.Context, original *store.DB) (_ temporaryCopy, err error) {
	work, err := disk.NewWorkDir(string(h.Dir))
	if err != nil {
		return temporaryCopy{}, fmt.Errorf("make a temporary copy of the older release's database: %w", err)
	}
	defer func() {
		if err != nil {
			work.Remove()
		}
	}()
	dir := Dir(work.Path)
	// The anchor is copied first. A running server keeps advancing it, and one that is ahead of the copy would look like a rollback.
	if err := copyFile(dir.AnchorFile(), h.Dir.AnchorFile()); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return temporaryCopy{}, fmt.Errorf("copy the last checkpoint: %w", err)
	}
	if err := original.CopyTo(ctx, dir.DatabaseFile()); err != nil {
		return temporaryCopy{}, err
	}
	db, err := store.Open(ctx, dir.DatabaseFile(), store.Schema, time.Now)
	if err != nil {
		return temporaryCopy{}, fmt.Errorf("upgrade a temporary copy of the database: %w", err)
	}
	return temporaryCopy{db: db, work: work}, nil
}
