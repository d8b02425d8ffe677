// Package install manages an installation's stored state: its data directory, database and key file.
// It opens, upgrades, backs up, restores and diagnoses them. It starts no listener
// and no background job, so commands can use it whether or not a server is running.
package install

import (
	"context"

	"github.com/dungeonq/dungeonq/internal/audit/journal"
	"github.com/dungeonq/dungeonq/internal/base/database"
	"github.com/dungeonq/dungeonq/internal/base/disk"
	"github.com/dungeonq/dungeonq/internal/base/keyring"
	"github.com/dungeonq/dungeonq/internal/desk/auth"
	"github.com/dungeonq/dungeonq/internal/detect/alert"
	"github.com/dungeonq/dungeonq/internal/detect/incident"
	"github.com/dungeonq/dungeonq/internal/respond/approval"
	"github.com/dungeonq/dungeonq/internal/respond/target"
)

// An Installation is an open database with its key, and the services that need no more than those.
// The server opens one, and so does each command that runs on the same host.
type Installation struct {
	journal.Installation // zero until the first start has committed
	Home
	DB           *database.DB
	Ring         *keyring.Ring
	Checkpointer journal.Checkpointer
	Auth         *auth.Service
	Outbox       *alert.Outbox

	work *disk.WorkDir // holds DB, if that is a temporary copy
}

// Open opens an existing installation, whether or not its server is running. It
// never creates or upgrades one, and refuses a database of an older release.
func (h Home) Open(ctx context.Context) (*Installation, error) {
	db, err := h.connect(ctx)
	if err != nil {
		return nil, err
	}
	if db.NeedsUpgrade() {
		db.Close()
		return nil, ErrUpgradePending
	}
	return h.load(ctx, db, h.Dir.noInstallation)
}

// OpenToRead is [Home.Open] for a command that only reads. If the
// database is an older release's, it opens an upgraded temporary copy.
func (h Home) OpenToRead(ctx context.Context) (*Installation, error) {
	db, err := h.connect(ctx)
	if err != nil {
		return nil, err
	}
	if !db.NeedsUpgrade() {
		return h.load(ctx, db, h.Dir.noInstallation)
	}
	defer db.Close()
	copied, err := h.upgradedCopy(ctx, db)
	if err != nil {
		return nil, err
	}
	i, err := h.load(ctx, copied.db, h.Dir.noInstallation)
	if err != nil {
		copied.work.Remove()
		return nil, err
	}
	i.work = copied.work
	i.Checkpointer.Anchor = copied.anchorFile()
	return i, nil
}

// load builds an Installation on db, which must be at the latest schema version. It closes db if it fails.
// See [Home.identify] for whenNew.
func (h Home) load(ctx context.Context, db *database.DB, whenNew func() error) (*Installation, error) {
	installed, ring, err := h.identify(db.Read(ctx), whenNew)
	if err != nil {
		db.Close()
		return nil, err
	}
	outbox := alert.NewOutbox(db)
	i := &Installation{
		Installation: installed, Home: h,
		DB: db, Ring: ring, Auth: auth.NewService(db, ring, authCollaborators{outbox}), Outbox: outbox,
	}
	i.Checkpointer = h.checkpointer(db, ring)
	return i, nil
}

// Close closes the database, and removes it if it is a temporary copy.
func (i *Installation) Close() error {
	if i.work != nil {
		defer i.work.Remove()
	}
	return i.DB.Close()
}

// NewApprovals returns an approval service that can reach the given targets.
func (i *Installation) NewApprovals(instance string, targets ...target.Target) *approval.Service {
	process := approval.Process{Instance: instance, Replicated: !i.Database.IsZero()}
	return approval.NewService(i.DB, i.Ring, i.Outbox, incident.IssuedCredential, process, targets)
}
