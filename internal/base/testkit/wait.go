package testkit

import (
	"testing"
	"time"
)

// waitLimit is how long a test waits for anything. It can be generous, because only a failing test waits that long.
const waitLimit = 30 * time.Second

// Eventually waits until cond holds, and fails the test if that takes more than 30 seconds.
func Eventually(t testing.TB, what string, cond func() bool) {
	t.Helper()
	if !poll(waitLimit, cond) {
		t.Fatalf("waited %v for %s", waitLimit, what)
	}
}

// poll reports whether cond held within limit.
func poll(limit time.Duration, cond func() bool) bool {
	deadline := time.Now().Add(limit)
	for !cond() {
		if time.Now().After(deadline) {
			return false
		}
		time.Sleep(25 * time.Millisecond)
	}
	return true
}
