// Package store is the database: opening and migrating it, reading it, and the
// one writer through which every change is committed and synced.
package store

import (
	"context"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"sync"
	"time"

	"github.com/dungeonq/dungeonq/internal/record"
)

// Schema is the migrations of an installation's database.
//
//go:embed migrations/*.sql
var Schema embed.FS

// ErrNewer refuses a database that this release might damage.
var ErrNewer = record.Refuse(record.Invalid, "DATABASE_NEWER",
	"The database was written by a newer release and was left untouched. Run that release or a later one.")

// A DB is an open database. Other processes may use it at the same time.
type DB struct {
	// Now is the clock. The writer reads it once for each transaction.
	Now func() time.Time

	*dialect
	pool       *sql.DB
	statements sync.Map // query → *sql.Stmt, for reads

	trusted, untrusted chan *job
	closing            sync.RWMutex // held for reading while a job is being queued
	closed             bool
	stop, stopped      chan struct{}
}

// Open opens a PostgreSQL URL or an SQLite file, and brings it up to the migrations in schema.
func Open(ctx context.Context, where string, schema fs.FS, now func() time.Time) (*DB, error) {
	d := dialectOf(where)
	pool, err := d.open(where)
	if err != nil {
		return nil, fmt.Errorf("open the database: %w", err)
	}
	pool.SetMaxOpenConns(12)
	pool.SetMaxIdleConns(8)
	if err := d.migrate(ctx, pool, schema); err != nil {
		pool.Close()
		return nil, fmt.Errorf("open the database: %w", err)
	}
	db := &DB{
		Now: now, pool: pool, dialect: d,
		trusted: make(chan *job, maxBatch), untrusted: make(chan *job, maxWaiting),
		stop: make(chan struct{}), stopped: make(chan struct{}),
	}
	go db.write()
	return db, nil
}

// Exists reports whether an installation's database is there, without making one as [Open] would.
func Exists(ctx context.Context, where string) (bool, error) {
	exists, err := dialectOf(where).exists(ctx, where)
	if err != nil {
		return false, fmt.Errorf("open the database: %w", err)
	}
	return exists, nil
}

// Shared reports whether a process on any machine is connected to a PostgreSQL database too.
func (db *DB) Shared(ctx context.Context) (bool, error) {
	n, err := Value[int](db.Read(ctx), db.others)
	return n > 0, err
}

// Check has SQLite examine every page and index. PostgreSQL need only answer.
func (db *DB) Check(ctx context.Context) error {
	verdict, err := Value[string](db.Read(ctx), db.check)
	if err == nil && verdict != "ok" {
		return errors.New(verdict)
	}
	return err
}

// Close commits what is waiting and closes the database.
func (db *DB) Close() error {
	db.closing.Lock()
	if !db.closed {
		db.closed = true
		close(db.stop)
	}
	db.closing.Unlock()
	<-db.stopped
	return db.pool.Close()
}
