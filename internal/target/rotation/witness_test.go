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

func TestEachWitnessIsClosedOnceAndInItsOwnTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var target Target
		var first, second countedSession
		target.post(0, &first, "")
		time.Sleep(time.Minute)
		target.dismiss(0)
		target.post(0, &second, "")
		for _, want := range []int64{0, 1} {
			time.Sleep(witnessLife - time.Second)
			if first.closed.Load() != 1 || second.closed.Load() != want {
				t.Fatalf("closed %d and %d times", first.closed.Load(), second.closed.Load())
			}
		}
	})
}
