package database

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
)

// uncopiedTable holds a synthetic origin's state. A restore leaves it as it is, as it would a real service.
const uncopiedTable = "origin"

// CopyTo writes a snapshot of the database, at its own schema version, to a new
// SQLite file. The file is whole and synced on success. It does not block writers.
func (db *DB) CopyTo(ctx context.Context, path string) error {
	// Creating the file here makes it private. SQLite accepts an empty file, and keeps its mode.
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	if db.dialect == sqlite {
		_, err = db.pool.ExecContext(ctx, `VACUUM INTO $1`, sqliteURL(path, nil))
	} else {
		err = db.copyRowsTo(ctx, path)
	}
	if err != nil {
		return fmt.Errorf("copy the database: %w", err)
	}
	return file.Sync()
}

// copyRowsTo copies a PostgreSQL database into a new SQLite file, table by table.
func (db *DB) copyRowsTo(ctx context.Context, path string) error {
	file, err := connect(ctx, path, db.migrations[:db.version], db.Now)
	if err != nil {
		return err
	}
	if err := errors.Join(file.ReplaceWith(ctx, db), file.Close()); err != nil {
		return err
	}
	// If a migration rebuilt a table during the copy, PostgreSQL's snapshot showed that table as empty.
	version, err := db.readVersion(db.Read(ctx))
	if err != nil {
		return err
	}
	if version != db.version {
		return errors.New("it was upgraded meanwhile; run the command again")
	}
	return CheckClosed(path)
}

// ErrShared refuses to replace a database that another process is using.
var ErrShared = errors.New("another process is connected to the database")

// ReplaceWith makes the database hold what source does, which must be at the latest
// schema version. The database may be empty or at any older version. It is
// emptied, upgraded and filled in one transaction, so a failure changes nothing.
func (db *DB) ReplaceWith(ctx context.Context, source *DB) error {
	if source.version != db.LatestVersion() {
		return fmt.Errorf("the source is at schema version %d, not %d", source.version, db.LatestVersion())
	}
	tables, err := tablesOf(ctx, db.migrations)
	if err != nil {
		return err
	}
	return db.changeSchema(ctx, func(tx *Tx, version int) error {
		// Emptied before the upgrade, so that a damaged row cannot fail a migration.
		oldTables, err := tablesOf(ctx, db.migrations[:version])
		if err != nil {
			return err
		}
		if err := emptyTables(tx, oldTables); err != nil {
			return err
		}
		if err := db.migrate(tx, version); err != nil {
			return err
		}
		if err := emptyTables(tx, tables); err != nil { // a migration may add rows
			return err
		}
		if err := source.View(ctx, func(r Reader) error { return copyTables(tx, r, tables) }); err != nil {
			return err
		}
		others, err := All(tx, Column[string], db.otherClients)
		if err != nil {
			return fmt.Errorf("list the database's clients: %w", err)
		}
		if len(others) > 0 {
			return ErrShared
		}
		return nil
	})
}

type table struct {
	name    string
	columns []string
}

// tablesOf lists the tables that some migrations create, by running them on an empty database in memory.
//
// It would be unsafe to ask either end of a copy for the list. A PostgreSQL database
// may also hold other applications' tables, which a restore must not empty, and a
// backup that was tampered with could name those same tables.
func tablesOf(ctx context.Context, migrations []string) ([]table, error) {
	memory, err := sql.Open("sqlite", ":memory:")
	if err != nil {
		return nil, err
	}
	defer memory.Close()
	memory.SetMaxOpenConns(1) // each connection would have a database of its own
	for i, migration := range migrations {
		if _, err := memory.ExecContext(ctx, migration); err != nil {
			return nil, fmt.Errorf("run migration %d in memory: %w", i+1, err)
		}
	}
	type column struct{ table, name string }
	var tables []table
	r := reader(func(query string, args []any) (*sql.Rows, error) { return memory.QueryContext(ctx, query, args...) })
	err = Each(r, func(c *column) []any { return []any{&c.table, &c.name} }, func(c column) error {
		if len(tables) == 0 || tables[len(tables)-1].name != c.table {
			tables = append(tables, table{name: c.table})
		}
		last := &tables[len(tables)-1]
		last.columns = append(last.columns, c.name)
		return nil
	}, `SELECT t.name, c.name FROM sqlite_schema t, pragma_table_info(t.name) c
		WHERE t.type = 'table' AND t.name NOT GLOB 'sqlite_*' AND t.name <> $1 ORDER BY t.rowid, c.cid`, uncopiedTable)
	if err != nil {
		return nil, fmt.Errorf("list the tables: %w", err)
	}
	return tables, nil
}

func emptyTables(tx *Tx, tables []table) error {
	for _, t := range slices.Backward(tables) {
		if err := tx.conn.execUnprepared(tx.conn.emptyTable + " " + t.name); err != nil {
			return fmt.Errorf("empty the table %s: %w", t.name, err)
		}
	}
	return nil
}

func copyTables(to *Tx, from Reader, tables []table) error {
	for _, t := range tables {
		if err := copyTable(to, from, t); err != nil {
			return fmt.Errorf("copy the table %s: %w", t.name, err)
		}
	}
	return nil
}

func copyTable(to *Tx, from Reader, t table) error {
	const rowsAtOnce = 64
	rows, err := from.rows("SELECT "+strings.Join(t.columns, ", ")+" FROM "+t.name, nil)
	if err != nil {
		return err
	}
	defer rows.Close()
	row := make([]any, len(t.columns))
	fields := make([]any, len(t.columns))
	for i := range row {
		fields[i] = &row[i]
	}
	var pending []any
	for to.err == nil && rows.Next() {
		if err := rows.Scan(fields...); err != nil {
			return err
		}
		pending = append(pending, row...)
		if len(pending) == rowsAtOnce*len(row) {
			to.Insert(t.name, t.columns, pending)
			pending = pending[:0]
		}
	}
	if err := rows.Err(); err != nil {
		return err
	}
	to.Insert(t.name, t.columns, pending)
	return to.err
}
