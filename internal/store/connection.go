package store

import (
	"context"
	"database/sql"
	"time"
)

// connection is the writer's own, with its prepared statements. They run
// without a caller's context: one caller leaving must not abort a batch.
type connection struct {
	*sql.Conn
	*dialect
	ctx        context.Context //nolint:containedctx // ends with the connection
	watchdog   *time.Timer     // ends ctx if the database falls silent
	statements map[string]*sql.Stmt
	insertions map[insertion]string
}

func (db *DB) connect() (*connection, error) {
	conn, err := db.pool.Conn(context.Background())
	if err != nil {
		return nil, err
	}
	c := &connection{
		Conn: conn, dialect: db.dialect, ctx: context.Background(), statements: map[string]*sql.Stmt{}, insertions: map[insertion]string{},
	}
	if c.patience > 0 {
		ctx, cancel := context.WithCancel(c.ctx)
		c.ctx, c.watchdog = ctx, time.AfterFunc(c.patience, cancel)
	}
	return c, nil
}

func (c *connection) watch() {
	if c.watchdog != nil {
		c.watchdog.Reset(c.patience)
	}
}

// control runs statements that begin or end a transaction.
func (c *connection) control(statements string) error {
	c.watch()
	_, err := c.ExecContext(c.ctx, statements)
	return err
}

func (c *connection) prepare(query string) (*sql.Stmt, error) {
	c.watch()
	if stmt, ok := c.statements[query]; ok {
		return stmt, nil
	}
	stmt, err := c.PrepareContext(c.ctx, query)
	if err == nil {
		c.statements[query] = stmt
	}
	return stmt, err
}

func (c *connection) exec(query string, args ...any) (int64, error) {
	stmt, err := c.prepare(query) //nolint:sqlclosecheck // closed with the connection
	if err != nil {
		return 0, err
	}
	result, err := stmt.ExecContext(c.ctx, args...)
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}
