package database

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"
)

// ErrNoRow means that a query for one row found none.
var ErrNoRow = sql.ErrNoRows

// A Reader runs queries: a [Tx], or the result of [DB.Read] or [DB.View].
type Reader interface {
	rows(query string, args []any) (*sql.Rows, error)
}

type reader func(query string, args []any) (*sql.Rows, error)

func (r reader) rows(query string, args []any) (*sql.Rows, error) { return r(query, args) }

// Read returns a Reader whose every query sees the latest commit.
func (db *DB) Read(ctx context.Context) Reader {
	return reader(func(query string, args []any) (*sql.Rows, error) {
		stmt, err := db.prepare(ctx, query) //nolint:sqlclosecheck // the statement lives as long as the pool
		if err != nil {
			return nil, err
		}
		return stmt.QueryContext(ctx, args...)
	})
}

// prepare returns the pool's prepared statement for a query, and prepares it on first use.
func (db *DB) prepare(ctx context.Context, query string) (*sql.Stmt, error) {
	if stmt, ok := db.statements.Load(query); ok {
		return stmt.(*sql.Stmt), nil
	}
	prepared, err := db.pool.PrepareContext(ctx, query)
	if err != nil {
		return nil, err
	}
	stmt, lostRace := db.statements.LoadOrStore(query, prepared)
	if lostRace {
		defer prepared.Close()
	}
	return stmt.(*sql.Stmt), nil
}

// View calls fn with a Reader whose queries all see the same snapshot of the database. It does not block writers.
func (db *DB) View(ctx context.Context, fn func(Reader) error) error {
	tx, err := db.pool.BeginTx(ctx, &sql.TxOptions{ReadOnly: true, Isolation: sql.LevelRepeatableRead})
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }() // nothing was written
	return fn(reader(func(query string, args []any) (*sql.Rows, error) { return tx.QueryContext(ctx, query, args...) }))
}

// Each scans every row into the fields that columns lists, and calls fn with
// it. The rows are still open then, so fn must not query r.
func Each[T any](r Reader, columns func(*T) []any, fn func(T) error, query string, args ...any) error {
	rows, err := r.rows(query, args)
	if err != nil {
		return err
	}
	defer rows.Close()
	var row, zero T
	fields := columns(&row)
	for rows.Next() {
		row = zero
		if err := rows.Scan(fields...); err != nil {
			return err
		}
		if err := fn(row); err != nil {
			return err
		}
	}
	return rows.Err()
}

// All returns every row.
func All[T any](r Reader, columns func(*T) []any, query string, args ...any) ([]T, error) {
	var all []T
	err := Each(r, columns, func(row T) error { all = append(all, row); return nil }, query, args...)
	return all, err
}

// One returns the first row, or [ErrNoRow].
func One[T any](r Reader, columns func(*T) []any, query string, args ...any) (T, error) {
	all, err := All(r, columns, query, args...)
	var zero T
	if err != nil {
		return zero, err
	}
	if len(all) == 0 {
		return zero, ErrNoRow
	}
	return all[0], nil
}

// Value returns the single column of the first row, or [ErrNoRow].
func Value[T any](r Reader, query string, args ...any) (T, error) {
	return One(r, Column[T], query, args...)
}

// Column is the columns argument of [Each], [All] or [One] for a query that has a single column.
func Column[T any](v *T) []any { return []any{v} }

// IfNoRow returns missing if err is [ErrNoRow], and otherwise err.
func IfNoRow(err, missing error) error {
	if errors.Is(err, ErrNoRow) {
		return missing
	}
	return err
}

// JSON scans a column of JSON text into v.
func JSON(v any) sql.Scanner { return jsonColumn{v} }

type jsonColumn struct{ v any }

func (c jsonColumn) Scan(src any) error {
	text, ok := src.(string)
	if !ok {
		return fmt.Errorf("a JSON column holds a %T, not text", src)
	}
	return json.Unmarshal([]byte(text), c.v)
}
