package store

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"time"
)

// connection is the writer's own, with its prepared statements. They run
// without a caller's context: one caller leaving must not abort a batch.
type connection struct {
	*sql.Conn
	*dialect
	ctx        context.Context //nolint:containedctx // ends with the connection
	watchdog   *time.Timer     // ends ctx if the database falls silent during a transaction
	timeout    time.Duration   // of the watchdog
	statements map[string]*sql.Stmt
	insertions map[insertion]string
}

// connect returns a connection that gives up on a statement after timeout, unless that is zero.
func (db *DB) connect(ctx context.Context, timeout time.Duration) (*connection, error) {
	conn, err := db.pool.Conn(ctx)
	if err != nil {
		return nil, err
	}
	c := &connection{
		Conn: conn, dialect: db.dialect, ctx: ctx, timeout: timeout, statements: map[string]*sql.Stmt{}, insertions: map[insertion]string{},
	}
	if timeout > 0 {
		ctx, cancel := context.WithCancel(ctx)
		c.ctx, c.watchdog = ctx, time.AfterFunc(timeout, cancel)
	}
	return c, nil
}

// watch gives the database the whole timeout to answer the next statement.
func (c *connection) watch() {
	if c.watchdog != nil {
		c.watchdog.Reset(c.timeout)
	}
}

// stopWatching is called between transactions, when the database owes no answer.
func (c *connection) stopWatching() {
	if c.watchdog != nil {
		c.watchdog.Stop()
	}
}

// discard closes the connection instead of returning it to the pool, so that no reader inherits its transaction.
func (c *connection) discard() {
	for _, stmt := range c.statements {
		stmt.Close()
	}
	_ = c.Raw(func(any) error { return driver.ErrBadConn }) // the error is the instruction
	c.Close()
}

// control runs statements that are not worth preparing, such as those that begin or end a transaction.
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
