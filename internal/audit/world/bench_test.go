package world

import (
	"fmt"
	"testing"
)

// playedTo is the default campaign, with the largest budget, after n steps onward.
func playedTo(n int) *game {
	p := *must(Campaign(DefaultSeed, DefaultDepth, nil)).Pack()
	p.MaxSteps = MaxSteps
	g := newGame(must(Compile(p)))
	for range n {
		g.play(choose(g.room().Choices[0].ID))
	}
	return g
}

// By revision 12 every receipt is held, so the state has stopped growing.
func BenchmarkStep(b *testing.B) {
	for _, revision := range []int{1, 12, MaxSteps - 1} {
		b.Run(fmt.Sprint("revision=", revision), func(b *testing.B) {
			g := playedTo(revision)
			c := choose(g.room().Choices[0].ID)
			b.ReportAllocs()
			for b.Loop() {
				if _, _, err := g.Step(c); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(len(g.Map.Bytes())), "pack-bytes")
			b.ReportMetric(float64(len(g.Snapshot())), "snapshot-bytes")
		})
	}
}

func BenchmarkRestore(b *testing.B) {
	g := playedTo(MaxSteps)
	snapshot := g.Snapshot()
	for b.Loop() {
		must(Restore(g.Map, snapshot))
	}
}

func BenchmarkVerify(b *testing.B) {
	bundle := playedTo(MaxSteps).bundle()
	for b.Loop() {
		must(Verify(bundle))
	}
}

func BenchmarkCampaign(b *testing.B) {
	for b.Loop() {
		must(Campaign(DefaultSeed, DefaultDepth, nil))
	}
}
