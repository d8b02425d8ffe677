package study

import (
	"math"
	"math/bits"
	"math/rand/v2"
	"testing"
)

func TestPublishedValues(t *testing.T) {
	w := Wilson(81, 263) // Newcombe (1998), table II
	for _, pair := range [][2]float64{
		{w.Low, 0.2553}, {w.High, 0.3662}, {Wilson(0, 20).High, 0.1611}, {Wilson(0, 0).High, 1},
		{Fisher(Wilson(3, 4), Wilson(1, 4)), 34.0 / 70}, // the tea tasting
	} {
		if math.Abs(pair[0]-pair[1]) > 1e-4 {
			t.Errorf("got %v, want %v", pair[0], pair[1])
		}
	}
}

func TestIdenticalArmsDifferNoMoreOftenThanChance(t *testing.T) {
	random, found := rand.New(rand.NewPCG(1, 1)), 0
	arm := func() Proportion { return Wilson(bits.OnesCount64(random.Uint64()>>34), 30) }
	for range 2000 {
		if Fisher(arm(), arm()) < 0.05 {
			found++
		}
	}
	if found == 0 || found > 100 {
		t.Errorf("%d effects in 2000 studies", found)
	}
}
