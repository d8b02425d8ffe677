package server

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"time"

	"github.com/dungeonq/dungeonq/internal/alert"
	"github.com/dungeonq/dungeonq/internal/auth"
	"github.com/dungeonq/dungeonq/internal/config"
	"github.com/dungeonq/dungeonq/internal/decoy"
	"github.com/dungeonq/dungeonq/internal/disk"
	"github.com/dungeonq/dungeonq/internal/govern"
	"github.com/dungeonq/dungeonq/internal/journal"
	"github.com/dungeonq/dungeonq/internal/keys"
	"github.com/dungeonq/dungeonq/internal/page"
	"github.com/dungeonq/dungeonq/internal/plant"
	"github.com/dungeonq/dungeonq/internal/record"
	"github.com/dungeonq/dungeonq/internal/secret"
	"github.com/dungeonq/dungeonq/internal/store"
	"github.com/dungeonq/dungeonq/internal/target"
)

// ErrKey refuses a database without its own key file.
var ErrKey = record.Refuse(record.Invalid, "KEY_MISMATCH", "The key file is not this database's.")

// An Installation is a database with its key. The server and the commands run
// on the host each open their own.
type Installation struct {
	journal.Installation // zero until the first start has committed
	Home
	Planter plant.Planter
	DB      *store.DB
	Ring    *keys.Ring
	Notary  journal.Notary
	People  *auth.People
	Outbox  *alert.Outbox

	work *disk.WorkDir // holds DB, if that is a temporary copy
}

// A Home is where an installation's parts are.
type Home struct {
	Dir      Dir
	Key      string       // the key file, if it is not in the directory
	Database secret.Value // a PostgreSQL URL, or zero for the directory's SQLite file
}

// Configured returns the home that a configuration gives the directory.
func (d Dir) Configured(c *config.Config) (Home, error) {
	database, err := c.DatabaseURL()
	return Home{Dir: d, Key: c.KeyFile, Database: database}, err
}

func (h Home) database() string { return cmp.Or(h.Database.Reveal(), h.Dir.DatabaseFile()) }

func (h Home) keyFile() string { return cmp.Or(h.Key, h.Dir.KeyFile()) }

// DatabaseFile is the SQLite database.
func (d Dir) DatabaseFile() string { return d.Path("dungeonq.db") }

// KeyFile is the key that signs and seals.
func (d Dir) KeyFile() string { return d.Path("key") }

// AnchorFile is the last checkpoint that a server in this directory signed.
func (d Dir) AnchorFile() string { return d.Path("last-checkpoint") }

// CertificateDir holds the listeners' own certificate authority.
func (d Dir) CertificateDir() string { return d.Path("tls") }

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

// OpenToRead is [Home.Open] for a command whose writes need not last. If the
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
	i.work, i.Notary.Anchor = copied.work, copied.anchorFile()
	return i, nil
}

// connect opens the database of an existing installation at whatever schema version it has.
func (h Home) connect(ctx context.Context) (*store.DB, error) {
	if _, err := h.Dir.Inspect(); err != nil {
		return nil, err
	}
	return h.connectDatabase(ctx)
}

func (h Home) connectDatabase(ctx context.Context) (*store.DB, error) {
	exists, err := store.Exists(ctx, h.database())
	if err != nil {
		return nil, err
	}
	if !exists {
		return nil, h.Dir.noInstallation()
	}
	db, err := store.Connect(ctx, h.database(), store.Schema, time.Now)
	if err != nil {
		return nil, err
	}
	if db.Version() == 0 {
		db.Close()
		return nil, h.Dir.noInstallation()
	}
	return db, nil
}

// identify returns the installation that r holds, and its key. It calls whenNew if there is no installation yet.
func (h Home) identify(r store.Reader, whenNew func() error) (journal.Installation, *keys.Ring, error) {
	installed, err := journal.Installed(r)
	if errors.Is(err, store.ErrNoRow) {
		err = whenNew()
	}
	if err != nil {
		return installed, nil, err
	}
	ring, err := keys.Load(h.keyFile())
	if err != nil {
		return installed, nil, ErrKey.Saying("%v; put this installation's key file back from your backup.", err)
	}
	return installed, ring, h.matches(installed, ring)
}

// load wires an installation to db, which is at the latest schema version. It closes db if it fails.
func (h Home) load(ctx context.Context, db *store.DB, whenNew func() error) (*Installation, error) {
	installed, ring, err := h.identify(db.Read(ctx), whenNew)
	if err != nil {
		db.Close()
		return nil, err
	}
	i := &Installation{
		Installation: installed, Home: h, Planter: plant.Planter{DB: db, Ring: ring},
		DB: db, Ring: ring, People: auth.NewPeople(db, ring), Outbox: alert.NewOutbox(db),
	}
	i.Notary = h.notary(db, ring)
	i.People.Distrusted = govern.Distrust
	i.People.Changed = func(tx *store.Tx, sequence int64, kind, who, by string) {
		i.Outbox.Raise(tx, alert.Message{
			Topic: alert.Security, EventID: sequence, Title: page.Words(kind) + ": " + who,
			Path: "/members", Facts: []alert.Fact{{Label: "By", Value: by}},
		})
	}
	return i, nil
}

func (h Home) notary(db *store.DB, ring *keys.Ring) journal.Notary {
	return journal.Notary{DB: db, Key: ring.Evidence(), Anchor: h.Dir.AnchorFile()}
}

func (h Home) matches(installed journal.Installation, ring *keys.Ring) error {
	if installed.ID != "" && installed.KeyID != ring.ID() {
		return ErrKey.Saying("%s is not the key of this database; put the original back from your backup.", h.keyFile())
	}
	return nil
}

// prepareNew makes the key file of a new database, unless this directory has run another.
func (h Home) prepareNew() error {
	if _, err := os.Stat(h.Dir.AnchorFile()); err == nil {
		return ErrNoInstall.Saying("%s has run an installation, and its database is missing or empty; check the database setting, "+
			"run `dungeonq restore`, or start afresh in another --data-dir.", h.Dir)
	}
	if _, err := os.Stat(h.keyFile()); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return keys.Create(h.keyFile())
}

// Close closes the database, and removes it if it is a temporary copy.
func (i *Installation) Close() error {
	if i.work != nil {
		defer i.work.Remove()
	}
	return i.DB.Close()
}

// NewControl returns the request machine, with no targets yet.
func (i *Installation) NewControl(instance string) *govern.Control {
	return &govern.Control{
		DB: i.DB, Ring: i.Ring, Outbox: i.Outbox, Targets: map[string]target.Target{}, Instance: instance, DecoyKey: decoy.Credential,
		Replicated: !i.Database.IsZero(),
	}
}
