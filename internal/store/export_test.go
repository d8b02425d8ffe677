package store

// MaxWaiting is how much untrusted work may be queued.
const MaxWaiting = maxWaiting

// Waiting lets a test know that its jobs are queued.
func (db *DB) Waiting() int { return len(db.trusted) + len(db.untrusted) }
