package store

import (
	"context"
	"database/sql"
	"io/fs"
	"path"
	"strings"
	"testing/fstest"
	"time"

	"github.com/pressly/goose/v3"
)

// A dialect is all that differs between the databases. Every query is written once, for both.
type dialect struct {
	goose                                   goose.Dialect
	exists                                  func(ctx context.Context, where string) (bool, error)
	open                                    func(where string) (*sql.DB, error)
	types                                   *strings.Replacer // from those of the migrations
	begin, commit, migrating, check, others string
	insertRows                              int           // in one statement
	patience                                time.Duration // for one statement, if there is a network
}

func translated(schema fs.FS, d *dialect) (fstest.MapFS, error) {
	names, err := fs.Glob(schema, "migrations/*.sql")
	files := fstest.MapFS{}
	for i := 0; i < len(names) && err == nil; i++ {
		var text []byte
		text, err = fs.ReadFile(schema, names[i])
		files[path.Base(names[i])] = &fstest.MapFile{Data: []byte(d.types.Replace(string(text)))}
	}
	return files, err
}

func (d *dialect) migrate(ctx context.Context, pool *sql.DB, schema fs.FS) error {
	files, err := translated(schema, d)
	if err != nil {
		return err
	}
	if d.migrating != "" { // replicas may start at once
		turn, err := pool.BeginTx(ctx, nil)
		if err != nil {
			return err
		}
		defer func() { _ = turn.Rollback() }() // it only holds the lock
		if _, err := turn.ExecContext(ctx, d.migrating); err != nil {
			return err
		}
	}
	provider, err := goose.NewProvider(d.goose, pool, files)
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

func dialectOf(where string) *dialect {
	if IsPostgres(where) {
		return postgres
	}
	return sqlite
}
