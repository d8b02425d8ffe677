package database

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"time"
)

// A connection is what write transactions run on, together with its prepared statements.
//
// Its statements do not run under any caller's context, because one caller that gives
// up must not abort a batch that it shares with others. A watchdog timer limits
// them instead, so that a database which stops answering cannot block the writer for ever.
type connection struct {
	*sql.Conn
	*dialect
	ctx              context.Context //nolint:containedctx // ends with the connection
	watchdog         *time.Timer     // ends ctx if the database falls silent during a transaction
	timeout          time.Duration   // of the watchdog
	statements       map[string]*sql.Stmt
	insertStatements map[insertShape]string
}

// connect returns a connection that gives up on a statement after timeout, unless that is zero.
func (db *DB) connect(ctx context.Context, timeout time.Duration) (*connection, error) {
	conn, err := db.pool.Conn(ctx)
	if err != nil {
		return nil, err
	}
	c := &connection{
		Conn: conn, dialect: db.dialect, ctx: ctx, timeout: timeout,
		statements: map[string]*sql.Stmt{}, insertStatements: map[insertShape]string{},
	}
	if timeout > 0 {
		watched, cancel := context.WithCancel(ctx)
		c.ctx = watched
		c.watchdog = time.AfterFunc(timeout, cancel)
	}
	return c, nil
}

// resetWatchdog gives the database the whole timeout to answer the next statement.
func (c *connection) resetWatchdog() {
	if c.watchdog != nil {
		c.watchdog.Reset(c.timeout)
	}
}

// stopWatchdog is called between transactions, so that an idle connection is not taken for a dead one.
func (c *connection) stopWatchdog() {
	if c.watchdog != nil {
		c.watchdog.Stop()
	}
}

// discard closes the connection instead of returning it to the pool, so that no reader inherits its transaction.
func (c *connection) discard() {
	for _, stmt := range c.statements {
		stmt.Close()
	}
	_ = c.Raw(func(any) error { return driver.ErrBadConn }) // this error tells database/sql not to reuse it
	c.Close()
}

// execUnprepared runs statements that are not worth preparing, such as those that begin or end a transaction.
func (c *connection) execUnprepared(statements string) error {
	c.resetWatchdog()
	_, err := c.ExecContext(c.ctx, statements)
	return err
}

func (c *connection) prepare(query string) (*sql.Stmt, error) {
	c.resetWatchdog()
	if stmt, ok := c.statements[query]; ok {
		return stmt, nil
	}
	stmt, err := c.PrepareContext(c.ctx, query)
	if err != nil {
		return nil, err
	}
	c.statements[query] = stmt
	return stmt, nil
}

// exec runs a statement, and returns how many rows it changed.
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
