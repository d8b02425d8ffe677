package testkit

import (
	"strings"
	"sync"
	"testing"
)

// isShort reports whether the tests were started with -short. This package's own tests replace it.
var isShort = testing.Short

// Slow skips the test under -short, for the given reason. [Need] and [Binary] call it, so a test
// calls it only if it is slow in another way, such as waiting for a real timeout.
func Slow(t testing.TB, reason string) {
	t.Helper()
	if isShort() {
		t.Skipf("left out by -short, because %s", reason)
	}
}

// smokeTests holds the names of the running tests that have called [Smoke].
var smokeTests sync.Map

// Smoke lets a test and its subtests run the built program under -short. Such tests share about
// 20 seconds of CPU time, so choose ones that cover a lot and never wait for a timer.
func Smoke(t testing.TB) {
	smokeTests.Store(t.Name(), true)
	t.Cleanup(func() { smokeTests.Delete(t.Name()) })
}

// isSmoke reports whether the test, or one that it is a subtest of, has called [Smoke].
func isSmoke(t testing.TB) bool {
	name := t.Name()
	for {
		if _, found := smokeTests.Load(name); found {
			return true
		}
		slash := strings.LastIndex(name, "/")
		if slash < 0 {
			return false
		}
		name = name[:slash]
	}
}
