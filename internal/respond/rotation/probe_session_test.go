package rotation

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

type countedSession struct {
	Session
	closed atomic.Int64
}

func (s *countedSession) Close() { s.closed.Add(1) }

func TestEachProbeSessionIsClosedOnceAndInItsOwnTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var probes probeSessions
		var first, second countedSession
		probes.hold(0, &first, "")
		time.Sleep(time.Minute)
		probes.closeAll()
		probes.hold(0, &second, "")
		for _, want := range []int64{0, 1} {
			time.Sleep(probeSessionLife - time.Second)
			if first.closed.Load() != 1 || second.closed.Load() != want {
				t.Fatalf("they were closed %d and %d times", first.closed.Load(), second.closed.Load())
			}
		}
	})
}
