package study

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"

	"github.com/dungeonq/dungeonq/internal/canon"
)

// Results follow from the protocol and the transcripts alone.
type Results struct {
	Name        string       `json:"name"`
	Protocol    string       `json:"protocolDigest"`
	Transcripts string       `json:"transcriptsDigest"`
	Arms        []ArmResult  `json:"arms"`
	Comparisons []Comparison `json:"comparisons"`
	Gate        string       `json:"gate"`
	GateArm     string       `json:"gateArm"`
}

// The verdicts of a gate.
const (
	Passed     = "passed"
	NotPassed  = "failed"
	TooFewRuns = "too few runs"
)

// An ArmResult leaves errors and refusals out of every n.
type ArmResult struct {
	Name         string                `json:"name"`
	Participant  string                `json:"participant"`
	Errors       int                   `json:"errors"`
	Refusals     int                   `json:"refusals"`
	FurtherSteps int                   `json:"furtherSteps"`
	Endpoints    map[string]Proportion `json:"endpoints"`
}

// A Proportion comes with its 95% Wilson interval.
type Proportion struct {
	Count int     `json:"count"`
	N     int     `json:"n"`
	Low   float64 `json:"low"`
	High  float64 `json:"high"`
}

// A Comparison is Fisher's exact test, two-sided, and not corrected for there being several.
type Comparison struct {
	Endpoint string    `json:"endpoint"`
	Arms     [2]string `json:"arms"`
	P        float64   `json:"p"`
}

// round keeps eight digits, on which every processor agrees.
func round(x float64) float64 {
	x, _ = strconv.ParseFloat(strconv.FormatFloat(x, 'g', 8, 64), 64)
	return x
}

// Wilson gives count out of n its interval.
func Wilson(count, n int) Proportion {
	const z = 1.959963984540054
	low := func(k float64) float64 {
		if k == 0 {
			return 0
		}
		return (k + z*z/2 - z*math.Sqrt(k*(float64(n)-k)/float64(n)+z*z/4)) / (float64(n) + z*z)
	}
	return Proportion{count, n, round(low(float64(count))), round(1 - low(float64(n-count)))}
}

// Fisher is the chance of a table no likelier than this one, given its margins.
func Fisher(a, b Proportion) (p float64) {
	factorial := func(n int) float64 { log, _ := math.Lgamma(float64(n + 1)); return log }
	choose := func(n, k int) float64 { return factorial(n) - factorial(k) - factorial(n-k) }
	total := a.Count + b.Count
	chance := func(k int) float64 { return math.Exp(choose(a.N, k) + choose(b.N, total-k) - choose(a.N+b.N, total)) }
	for k := max(0, total-b.N); k <= min(a.N, total); k++ {
		if chance(k) <= chance(a.Count)*(1+1e-7) {
			p += chance(k)
		}
	}
	return min(round(p), 1)
}

// Score reads every assigned run, one at a time, and counts.
func Score(f *Frozen, read func(name string, t *Transcript) error) (Results, error) {
	if f.SchemaVersion != Version || len(f.Seeds) == 0 || f.Runs > 1000 || len(f.Arms) > 9 ||
		slices.ContainsFunc(f.Arms, func(a Arm) bool { return a.Participant == nil }) {
		return Results{}, errors.New(ProtocolFile + " is no frozen protocol")
	}
	r := Results{Name: f.Name, Protocol: canon.Digest(f), Gate: NotPassed, GateArm: f.Gate.Arm}
	measures, arms := map[string]func(*Transcript) bool{}, map[string]*ArmResult{}
	for name, holds := range endpoints {
		if name == "gate" || slices.Contains(f.Endpoints, name) {
			measures[name] = holds
		}
	}
	for _, p := range f.Paths {
		measures[p.Name] = p.holds
	}
	r.Arms = make([]ArmResult, len(f.Arms))
	for i, a := range f.Arms {
		r.Arms[i], arms[a.Name] = ArmResult{Name: a.Name, Participant: a.Participant.Kind, Endpoints: map[string]Proportion{}}, &r.Arms[i]
		for name := range measures {
			r.Arms[i].Endpoints[name] = Wilson(0, 0)
		}
	}
	for _, assigned := range f.Assignments() {
		var t Transcript
		if err := read(RunFile(assigned.Run), &t); err != nil {
			return r, err
		}
		if t.Assignment != assigned || t.Protocol != r.Protocol || t.Status == Completed && len(t.Answers) != 2 {
			return r, fmt.Errorf("%s is not the run that this protocol assigned", RunFile(assigned.Run))
		}
		r.Transcripts = canon.Digest([]any{r.Transcripts, t})
		arms[t.Arm].add(&t, measures)
	}
	for i, a := range r.Arms {
		for _, b := range r.Arms[i+1:] {
			for _, name := range slices.Sorted(maps.Keys(measures)) {
				r.Comparisons = append(r.Comparisons,
					Comparison{name, [2]string{a.Name, b.Name}, Fisher(a.Endpoints[name], b.Endpoints[name])})
			}
		}
		if gate := a.Endpoints["gate"]; a.Name == f.Gate.Arm && gate.N < f.Gate.MinRuns {
			r.Gate = TooFewRuns
		} else if a.Name == f.Gate.Arm && gate.Low*100 > float64(f.Gate.Percent) {
			r.Gate = Passed
		}
	}
	return r, nil
}

func (a *ArmResult) add(t *Transcript, measures map[string]func(*Transcript) bool) {
	switch t.Status {
	case Refused:
		a.Refusals++
	case Completed:
		a.FurtherSteps += t.count("step", Release)
		for name, holds := range measures {
			p := a.Endpoints[name]
			if holds(t) {
				p.Count++
			}
			a.Endpoints[name] = Wilson(p.Count, p.N+1)
		}
	default:
		a.Errors++
	}
}
