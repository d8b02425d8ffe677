// Package clock compares stored times with the present in a way that survives a clock being put back.
//
// A deadline that was stored before the clock went back would otherwise seem to lie far in the
// future, and a lease, a pause or an approval would last for as long as the clock was wrong. So a
// deadline that is further ahead than it could have been set counts as reached.
package clock

import "time"

// Reached reports whether a deadline has come, or is more than longest away.
func Reached(now, deadline time.Time, longest time.Duration) bool {
	left := deadline.Sub(now)
	return left <= 0 || left > longest
}

// Elapsed reports whether at least d has passed since a time, or the clock has gone back by as much.
func Elapsed(now, since time.Time, d time.Duration) bool { return now.Sub(since).Abs() >= d }
