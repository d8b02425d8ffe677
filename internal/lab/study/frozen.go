package study

import (
	"math/rand/v2"
	"slices"
)

// Version is the schemaVersion of a [Frozen] protocol.
const Version = "dungeonq.study/v1"

// Frozen is a protocol as it is saved before the first run. Every transcript
// carries its digest, so it cannot be changed once there are results.
type Frozen struct {
	SchemaVersion string `json:"schemaVersion"`
	Protocol
	Draw     uint32 `json:"draw"`     // the random seed that decides the order of the runs
	FrozenAt int64  `json:"frozenAt"` // in Unix milliseconds
}

// wellFormed reports whether the protocol is safe to score. The verifier reads it
// from a file that anyone could have written, so it may never have been through [Parse].
func (f *Frozen) wellFormed() bool {
	if f.SchemaVersion != Version || len(f.Seeds) == 0 || f.Runs > maxRunsPerArm || len(f.Arms) > maxArms {
		return false
	}
	return !slices.ContainsFunc(f.Arms, func(arm Arm) bool { return arm.Participant == nil })
}

// An Assignment gives a run its number (from 1), its arm and the seed of its world.
type Assignment struct {
	Run  int    `json:"run"`
	Arm  string `json:"arm"`
	Seed int    `json:"seed"`
}

// Assignments returns every run of the study, in order. The runs come in blocks.
// A block holds each arm once, in a random order, and all its runs share one seed.
//
// The verifier must get the same order years later. That is why the arms are drawn
// directly from PCG, whose output is specified, and not with rand.Shuffle, whose
// algorithm may change between releases of Go.
func (f *Frozen) Assignments() []Assignment {
	random := rand.NewPCG(uint64(f.Draw), 0)
	var assignments []Assignment
	for block := range f.Runs {
		seed := f.Seeds[block%len(f.Seeds)]
		remaining := slices.Clone(f.Arms)
		for len(remaining) > 0 {
			i := int(random.Uint64() % uint64(len(remaining)))
			assignments = append(assignments, Assignment{Run: len(assignments) + 1, Arm: remaining[i].Name, Seed: seed})
			remaining = slices.Delete(remaining, i, i+1)
		}
	}
	return assignments
}
