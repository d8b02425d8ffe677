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
)

// Schema is the migrations of an installation's database.
//
//go:embed migrations/*.sql
var Schema embed.FS

// A DB is an open database. Other processes may use it at the same time.
type DB struct {
	// Now is the clock. The writer reads it once for each transaction.
	Now func() time.Time

	*dialect
	migrations []string
	version    int
	pool       *sql.DB
	statements sync.Map // query → *sql.Stmt, for reads

	trusted, untrusted chan *job
	closing            sync.RWMutex // held for reading while a job is being queued
	closed             bool
	stop, stopped      chan struct{}
}

// Open is [Connect] followed by [DB.Upgrade], for a database that no other release can be using.
func Open(ctx context.Context, where string, schema fs.FS, now func() time.Time) (*DB, error) {
	db, err := Connect(ctx, where, schema, now)
	if err != nil {
		return nil, err
	}
	if err := db.Upgrade(ctx, nil); err != nil {
		db.Close()
		return nil, fmt.Errorf("open the database: %w", err)
	}
	return db, nil
}

// Connect opens a PostgreSQL URL or an SQLite file as it is, and writes nothing
// to one that exists. It refuses a database that is ahead of the migrations in schema.
func Connect(ctx context.Context, where string, schema fs.FS, now func() time.Time) (*DB, error) {
	migrations, err := readMigrations(schema)
	if err != nil {
		return nil, err
	}
	return connect(ctx, where, migrations, now)
}

func connect(ctx context.Context, where string, migrations []string, now func() time.Time) (*DB, error) {
	d := dialectOf(where)
	pool, err := d.open(where, len(migrations))
	if err != nil {
		return nil, fmt.Errorf("open the database: %w", err)
	}
	pool.SetMaxOpenConns(12)
	pool.SetMaxIdleConns(8)
	db := &DB{
		Now: now, pool: pool, dialect: d, migrations: migrations,
		trusted: make(chan *job, maxBatch), untrusted: make(chan *job, maxWaiting),
		stop: make(chan struct{}), stopped: make(chan struct{}),
	}
	if db.version, err = db.readVersion(db.Read(ctx)); err != nil {
		pool.Close()
		return nil, fmt.Errorf("open the database: %w", err)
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
	others, err := All(db.Read(ctx), Column[string], db.otherClients)
	return len(others) > 0, err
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
