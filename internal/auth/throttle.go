package auth

import (
	"context"
	"net/netip"
	"time"

	"github.com/dungeonq/dungeonq/internal/record"
	"github.com/dungeonq/dungeonq/internal/store"
)

// ErrThrottled refuses an attempt without looking at it.
var ErrThrottled = record.Refuse(record.Busy, "AUTH_THROTTLED", "Too many attempts are waiting. Try again in a few seconds.")

const (
	maxPause    = 5 * time.Minute
	forgetAfter = time.Hour
)

// A bucket counts failures that may have one author. Nothing that a stranger
// does is counted in a bucket that a known device or a session depends on.
type bucket struct {
	name string
	free int // failures before the pauses start; each then doubles, from a second
}

// network groups the addresses that one client can choose between.
func network(source string) string {
	if addr, err := netip.ParseAddr(source); err == nil && addr.Unmap().Is6() {
		return netip.PrefixFrom(addr, 64).Masked().String()
	}
	return source
}

// admit refuses while any of the buckets is paused.
func admit(r store.Reader, now time.Time, buckets ...bucket) error {
	type row struct{ attempts, last int64 }
	for _, b := range buckets {
		t, err := store.One(r, func(t *row) []any { return []any{&t.attempts, &t.last} },
			`SELECT attempts, last_at FROM throttle WHERE bucket = $1`, b.name)
		if err := store.Or(err, nil); err != nil {
			return err
		}
		if over := t.attempts - int64(b.free); over >= 0 {
			pause := min(time.Second<<min(over, 10), maxPause)
			// A wait longer than any pause comes from a clock that went back.
			if wait := time.UnixMilli(t.last).Add(pause).Sub(now); wait > 0 && wait <= 2*maxPause {
				return ErrThrottled.Saying("Too many failed attempts. Try again in %s.", wait.Truncate(time.Second)+time.Second)
			}
		}
	}
	return nil
}

func charge(tx *store.Tx, buckets ...bucket) {
	tx.Exec(`DELETE FROM throttle WHERE last_at < $1`, tx.Now.Add(-forgetAfter).UnixMilli())
	for _, b := range buckets {
		tx.Exec(`INSERT INTO throttle VALUES ($1, 1, $2)
			ON CONFLICT (bucket) DO UPDATE SET attempts = throttle.attempts + 1, last_at = $2`, b.name, tx.Millis())
	}
}

// A lane runs one attempt at a time. That bounds the hash's memory, and
// guesses sent together are throttled like guesses sent in turn.
type lane struct{ waiting, running chan struct{} }

func newLane() *lane {
	return &lane{waiting: make(chan struct{}, 128), running: make(chan struct{}, 1)}
}

func (l *lane) run(ctx context.Context, attempt func() error) error {
	select {
	case l.waiting <- struct{}{}:
		defer func() { <-l.waiting }()
	default:
		return ErrThrottled
	}
	select {
	case l.running <- struct{}{}:
		defer func() { <-l.running }()
		return attempt()
	case <-ctx.Done():
		return ctx.Err()
	}
}
