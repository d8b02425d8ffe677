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
	"net/url"
	"os"
	"sync"
	"time"

	"github.com/pressly/goose/v3"
	_ "modernc.org/sqlite" // the driver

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

	pool       *sql.DB
	statements sync.Map // query → *sql.Stmt, for reads

	trusted, untrusted chan *job
	closing            sync.RWMutex // held for reading while a job is being queued
	closed             bool
	stop, stopped      chan struct{}
}

// Open opens the SQLite file at path, creating and bringing it up to the
// migrations in schema as needed.
func Open(ctx context.Context, path string, schema fs.FS, now func() time.Time) (*DB, error) {
	// SQLite gives its side files the mode of the main one. O_EXCL keeps us from
	// opening a live file, as closing it would drop this process's locks on it.
	if f, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL, 0o600); err == nil {
		f.Close()
	}
	dsn := url.URL{Scheme: "file", Opaque: (&url.URL{Path: path}).EscapedPath(), RawQuery: url.Values{
		"_txlock": {"immediate"},
		"_pragma": {"busy_timeout(30000)", "journal_mode(WAL)", "synchronous(FULL)", "journal_size_limit(67108864)"},
	}.Encode()}
	pool, err := sql.Open("sqlite", dsn.String())
	if err != nil {
		return nil, err
	}
	pool.SetMaxOpenConns(12)
	pool.SetMaxIdleConns(6)
	if err := migrate(ctx, pool, schema); err != nil {
		pool.Close()
		return nil, fmt.Errorf("open the database: %w", err)
	}
	db := &DB{
		Now: now, pool: pool,
		trusted: make(chan *job, maxBatch), untrusted: make(chan *job, maxWaiting),
		stop: make(chan struct{}), stopped: make(chan struct{}),
	}
	go db.write()
	return db, nil
}

func migrate(ctx context.Context, pool *sql.DB, schema fs.FS) error {
	files, err := fs.Sub(schema, "migrations")
	if err != nil {
		return err
	}
	provider, err := goose.NewProvider(goose.DialectSQLite3, pool, files)
	if err != nil {
		return err
	}
	current, latest, err := provider.GetVersions(ctx)
	if err != nil || current == latest {
		return err
	}
	if current > latest {
		return ErrNewer
	}
	_, err = provider.Up(ctx)
	return err
}

// Check has the database examine every page and index that it holds.
func (db *DB) Check(ctx context.Context) error {
	verdict, err := Value[string](db.Read(ctx), `PRAGMA integrity_check(1)`)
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
