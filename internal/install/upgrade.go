package install

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"time"

	"github.com/dungeonq/dungeonq/internal/base/certs"
	"github.com/dungeonq/dungeonq/internal/base/database"
	"github.com/dungeonq/dungeonq/internal/base/disk"
	"github.com/dungeonq/dungeonq/internal/base/refusal"
)

// ErrUpgradePending refuses a command that would have to upgrade the database, which only a server does.
var ErrUpgradePending = refusal.New(refusal.Conflict, "UPGRADE_PENDING",
	"The database is an older release's, and was left untouched. "+
		"Run this command with that release, or start this release's server first, which upgrades the database.")

// OpenToServe opens the installation for a server, which must have claimed the directory. It creates or upgrades the database as needed.
func (h Home) OpenToServe(ctx context.Context, now func() time.Time) (*Installation, error) {
	exists, err := database.Exists(ctx, h.databaseLocation())
	if err != nil {
		return nil, err
	}
	if !exists { // checked before connecting, so that a refusal leaves no empty database behind
		if err := h.prepareNew(); err != nil {
			return nil, err
		}
	}
	db, err := database.Connect(ctx, h.databaseLocation(), database.Schema, now)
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
// Once an upgrade is committed, the older release refuses the database. If this release then
// refused to start as well, because of a wrong key or an altered log, the operator
// would have no release that runs. So those checks come before the commit. They
// read the upgraded data inside the transaction, because this release's queries may
// not work on the old schema.
//
// Last, an SQLite database is copied for the older release to restore. The copy is made
// through another connection, which still sees the old data, while no other process can write.
func (h Home) upgrade(ctx context.Context, db *database.DB) error {
	from := db.Version()
	if from == 0 || !db.NeedsUpgrade() {
		return db.Upgrade(ctx, nil)
	}
	slog.Info("upgrading the database", "from", from, "to", db.LatestVersion())
	return db.Upgrade(ctx, func(upgraded database.Reader) error {
		installed, ring, err := h.identify(upgraded, h.prepareNew)
		if err != nil {
			return err
		}
		if installed.ID == "" { // the older release never finished its first start
			return nil
		}
		if err := h.checkpointer(db, ring).Check(upgraded); err != nil {
			return err
		}
		if _, err := certs.OpenAuthority(h.Dir.CertificateDir(), db.Now); err != nil {
			return err
		}
		if !h.usesSQLite() {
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

// A temporaryCopy is an older release's database, upgraded so that this release can read it.
type temporaryCopy struct {
	db   *database.DB
	work *disk.WorkDir
}

func (c temporaryCopy) anchorFile() string { return Dir(c.work.Path).AnchorFile() }

func (c temporaryCopy) close() {
	c.db.Close()
	c.work.Remove()
}

func (h Home) upgradedCopy(ctx context.Context, original *database.DB) (_ temporaryCopy, err error) {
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
	db, err := database.Open(ctx, dir.DatabaseFile(), database.Schema, time.Now)
	if err != nil {
		return temporaryCopy{}, fmt.Errorf("upgrade a temporary copy of the database: %w", err)
	}
	return temporaryCopy{db: db, work: work}, nil
}
