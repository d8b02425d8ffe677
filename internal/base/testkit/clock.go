package testkit

import (
	"sync/atomic"
	"time"
)

// A Clock stands still until it is moved. The zero Clock is ready to use.
type Clock struct{ moved atomic.Int64 }

// Now reads the clock.
func (c *Clock) Now() time.Time { return time.Unix(1_800_000_000, c.moved.Load()) }

// Move puts the clock forward, or back if d is negative.
func (c *Clock) Move(d time.Duration) { c.moved.Add(int64(d)) }
