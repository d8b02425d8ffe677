package clock

import (
	"testing"
	"time"
)

func TestATimeCountsInBothDirections(t *testing.T) {
	set := time.Unix(1_800_000_000, 0)
	for _, c := range []struct {
		moved            time.Duration
		reached, elapsed bool
	}{
		{0, false, false},
		{time.Minute - 1, false, false},
		{time.Minute, true, true},
		{-time.Minute + 1, false, false},
		{-time.Minute, false, true},
		{-time.Minute - 1, true, true},
	} {
		now := set.Add(c.moved)
		reached, elapsed := Reached(now, set.Add(time.Minute), 2*time.Minute), Elapsed(now, set, time.Minute)
		if reached != c.reached || elapsed != c.elapsed {
			t.Errorf("with the clock moved by %s, Reached is %v and Elapsed is %v", c.moved, reached, elapsed)
		}
	}
}
