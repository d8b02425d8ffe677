package server

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"time"

	"github.com/dungeonq/dungeonq/internal/alert"
	"github.com/dungeonq/dungeonq/internal/auth"
	"github.com/dungeonq/dungeonq/internal/govern"
	"github.com/dungeonq/dungeonq/internal/journal"
	"github.com/dungeonq/dungeonq/internal/keys"
	"github.com/dungeonq/dungeonq/internal/record"
	"github.com/dungeonq/dungeonq/internal/store"
)

// ErrKey refuses a database without its own key file.
var ErrKey = record.Refuse(record.Invalid, "KEY_MISMATCH", "The key file is not this database's.")

// An Installation is a database with its key. The server and the commands run
// on the host each open their own.
type Installation struct {
	journal.Installation // zero until the first start has committed
	Dir                  Dir
	DB                   *store.DB
	Ring                 *keys.Ring
	Notary               journal.Notary
	People               *auth.People
	Outbox               *alert.Outbox
}

// DatabaseFile is the SQLite database.
func (d Dir) DatabaseFile() string { return d.Path("dungeonq.db") }

// KeyFile is the key that signs and seals.
func (d Dir) KeyFile() string { return d.Path("key") }

// AnchorFile is the last checkpoint that a server in this directory signed.
func (d Dir) AnchorFile() string { return d.Path("last-checkpoint") }

// CertificateDir holds the listeners' own certificate authority.
func (d Dir) CertificateDir() string { return d.Path("tls") }

// Open opens an existing installation, whether or not its server is running. It never creates one.
func (d Dir) Open(ctx context.Context) (*Installation, error) {
	missing := d.noInstallation()
	if m, err := d.Inspect(); err != nil {
		return nil, err
	} else if _, err := os.Stat(d.DatabaseFile()); m.Instance == "" || err != nil {
		return nil, missing
	}
	return d.open(ctx, time.Now, func() error { return missing })
}

// open calls whenNew if the database has no installation yet.
func (d Dir) open(ctx context.Context, now func() time.Time, whenNew func() error) (_ *Installation, err error) {
	db, err := store.Open(ctx, d.DatabaseFile(), store.Schema, now)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			db.Close()
		}
	}()
	installed, err := journal.Installed(db.Read(ctx))
	if errors.Is(err, store.ErrNoRow) {
		err = whenNew()
	}
	if err != nil {
		return nil, err
	}
	ring, err := keys.Load(d.KeyFile())
	if err != nil {
		return nil, ErrKey.Saying("%v; put this installation's key file back from your backup.", err)
	}
	if installed.ID != "" && installed.KeyID != ring.ID() {
		return nil, ErrKey.Saying("%s is not the key of this database; put the original back from your backup.", d.KeyFile())
	}
	i := &Installation{Installation: installed, Dir: d, DB: db, Ring: ring, People: auth.NewPeople(db, ring), Outbox: alert.NewOutbox(db)}
	i.Notary = journal.Notary{DB: db, Key: ring.Evidence(), Anchor: d.AnchorFile()}
	i.People.Distrusted = govern.Distrust
	return i, nil
}

// ensureKey makes the key file of a new database.
func (d Dir) ensureKey() error {
	if _, err := os.Stat(d.KeyFile()); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return keys.Create(d.KeyFile())
}

// Close closes the database.
func (i *Installation) Close() error { return i.DB.Close() }
