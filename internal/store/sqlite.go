package store

import (
	"context"
	"database/sql"
	"errors"
	"io/fs"
	"net/url"
	"os"
	"strings"

	"github.com/pressly/goose/v3"
	_ "modernc.org/sqlite" // the driver
)

var sqlite = &dialect{
	goose: goose.DialectSQLite3, open: openSQLite, exists: sqliteExists, types: strings.NewReplacer(),
	begin: "BEGIN IMMEDIATE", commit: "COMMIT", insertRows: 1,
	check: `PRAGMA integrity_check(1)`, others: `SELECT 0`,
}

func openSQLite(path string) (*sql.DB, error) {
	// SQLite gives its side files the mode of the main one. O_EXCL keeps us from
	// opening a live file, as closing it would drop this process's locks on it.
	if f, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL, 0o600); err == nil {
		f.Close()
	}
	dsn := url.URL{Scheme: "file", Opaque: (&url.URL{Path: path}).EscapedPath(), RawQuery: url.Values{
		"_txlock": {"immediate"},
		"_pragma": {"busy_timeout(30000)", "journal_mode(WAL)", "synchronous(FULL)", "journal_size_limit(67108864)"},
	}.Encode()}
	return sql.Open("sqlite", dsn.String())
}

func sqliteExists(_ context.Context, path string) (bool, error) {
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil && info.Size() > 0, err
}
