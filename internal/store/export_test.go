package store

import "time"

// MaxWaiting is how much untrusted work may be queued.
const MaxWaiting = maxWaiting

// Waiting lets a test know that its jobs are queued.
func (db *DB) Waiting() int { return len(db.trusted) + len(db.untrusted) }

// SetPatience shortens the writer's watchdog. Call it before the first write.
func (db *DB) SetPatience(d time.Duration) {
	shortened := *db.dialect
	shortened.patience = d
	db.dialect = &shortened
}
