package database

import "time"

// MaxWaiting is how much low-priority work may be queued.
const MaxWaiting = maxWaiting

// Waiting lets a test know that its jobs are queued.
func (db *DB) Waiting() int { return len(db.normalQueue) + len(db.lowPriorityQueue) }

// SetStatementTimeout shortens the writer's watchdog. Call it before the first write.
func (db *DB) SetStatementTimeout(d time.Duration) {
	shortened := *db.dialect
	shortened.statementTimeout = d
	db.dialect = &shortened
}
