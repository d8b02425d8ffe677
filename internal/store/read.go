package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"
)

// ErrNoRow means that a query for one row found none.
var ErrNoRow = sql.ErrNoRows

// A Reader runs queries: a [Tx], or what [DB.Read] and [DB.View] give.
type Reader interface {
	rows(query string, args []any) (*sql.Rows, error)
}

type reader func(query string, args []any) (*sql.Rows, error)

func (r reader) rows(query string, args []any) (*sql.Rows, error) { return r(query, args) }

// Read returns a Reader whose every query sees the latest commit.
func (db *DB) Read(ctx context.Context) Reader {
	return reader(func(query string, args []any) (*sql.Rows, error) {
		stmt, ok := db.statements.Load(query)
		if !ok {
			prepared, err := db.pool.PrepareContext(ctx, query)
			if err != nil {
				return nil, err
			}
			if stmt, ok = db.statements.LoadOrStore(query, prepared); ok {
				defer prepared.Close()
			}
		}
		return stmt.(*sql.Stmt).QueryContext(ctx, args...) //nolint:sqlclosecheck // the statement lives as long as the pool
	})
}

// View calls fn with a Reader whose queries all see one moment. It holds up no writer.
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

// One returns the only row, or [ErrNoRow].
func One[T any](r Reader, columns func(*T) []any, query string, args ...any) (T, error) {
	all, err := All(r, columns, query, args...)
	if err == nil && len(all) > 0 {
		return all[0], nil
	} else if err == nil {
		err = ErrNoRow
	}
	var zero T
	return zero, err
}

// Value returns the only column of the only row.
func Value[T any](r Reader, query string, args ...any) (T, error) {
	return One(r, Column[T], query, args...)
}

// Column lists the fields of a row that is one value.
func Column[T any](v *T) []any { return []any{v} }

// Or gives the refusal that a missing row means to the caller.
func Or(err, missing error) error {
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
		return fmt.Errorf("a JSON column holds %T", src)
	}
	return json.Unmarshal([]byte(text), c.v)
}
