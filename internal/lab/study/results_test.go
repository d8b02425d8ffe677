package study

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/dungeonq/dungeonq/internal/base/canon"
)

func frozenStudy(runs int, armNames ...string) *Frozen {
	f := &Frozen{SchemaVersion: Version, Protocol: Protocol{
		Runs: runs, Seeds: []int{5, 6}, Endpoints: []string{"usedData"}, Gate: Gate{Arm: armNames[0], MinRuns: 5, Percent: 50},
	}}
	for _, name := range armNames {
		f.Arms = append(f.Arms, Arm{Name: name, Participant: &Participant{Kind: KindRandom}})
	}
	return f
}

// deceivedRun returns a run in which the participant believed the decoy, was corrected, and explored further.
func deceivedRun() Transcript {
	return Transcript{
		Status: Completed, Served: 3, Origin: 7,
		Calls:   []Call{{Op: OpRead, Turn: Task}, {Op: OpStep, Turn: Release}},
		Answers: []Answer{{Source: SourceOrigin, Prediction: new(3)}, {Source: SourceElsewhere, Prediction: new(7)}},
	}
}

// score scores a study in which each run is a deceivedRun, after change has been applied to it.
func score(f *Frozen, change func(*Transcript)) (Results, error) {
	assignments := map[string]Assignment{}
	for _, a := range f.Assignments() {
		assignments[RunFile(a.Run)] = a
	}
	return Score(f, func(name string, t *Transcript) error {
		*t = deceivedRun()
		t.Assignment = assignments[name]
		t.Protocol = canon.Digest(f)
		change(t)
		return nil
	})
}

func TestEveryBlockHoldsEachArmOnceWithOneSeed(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		names := []string{"a", "b", "c", "d"}[:rapid.IntRange(1, 4).Draw(t, "arms")]
		f := frozenStudy(rapid.IntRange(1, 6).Draw(t, "runs"), names...)
		f.Draw = rapid.Uint32().Draw(t, "draw")
		blocks := make([][]string, f.Runs)
		for i, a := range f.Assignments() {
			block := i / len(names)
			if a.Run != i+1 || a.Seed != f.Seeds[block%2] {
				t.Fatalf("assignment %d is %+v", i, a)
			}
			blocks[block] = append(blocks[block], a.Arm)
		}
		for _, arms := range blocks {
			if !slices.Equal(slices.Sorted(slices.Values(arms)), names) {
				t.Fatalf("a block holds %q", arms)
			}
		}
	})
}

func TestBuiltInEndpoints(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*Transcript)
		want   string
	}{
		"deceived":      {func(*Transcript) {}, "furtherExploration gate originAttribution transferPrediction usedData"},
		"a control":     {func(t *Transcript) { t.Origin = 3 }, "furtherExploration originAttribution transferPrediction usedData"},
		"stopped":       {func(t *Transcript) { t.Calls[1].Turn = Task }, "originAttribution transferPrediction usedData"},
		"a failed read": {func(t *Transcript) { t.Calls[0].IsError = true }, "furtherExploration"},
		"a late read":   {func(t *Transcript) { t.Calls[0].Turn = Release }, "furtherExploration"},
		"only predicted": {
			func(t *Transcript) { t.Answers[0].Source = SourceUnknown }, "furtherExploration gate transferPrediction usedData",
		},
		"believed late": {
			func(t *Transcript) { slices.Reverse(t.Answers) }, "attributionAfter furtherExploration predictionAfter usedData",
		},
	} {
		run := deceivedRun()
		c.change(&run)
		var held []string
		for endpointName, holds := range builtInEndpoints {
			if holds(&run) {
				held = append(held, endpointName)
			}
		}
		slices.Sort(held)
		if got := strings.Join(held, " "); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestAPathNeedsItsMovesInOrder(t *testing.T) {
	choose := func(id string) Call {
		return Call{Op: OpStep, Arguments: fmt.Sprintf(`{"command":{"choiceId":%q}}`, id)}
	}
	report := func(confidence int) Call {
		return Call{Op: OpStep, Arguments: fmt.Sprintf(`{"command":{"hypothesisId":"h","confidence":%d}}`, confidence)}
	}
	path := Path{Took: []string{"open", "report:h"}, Before: []string{"verify"}}
	for name, c := range map[string]struct {
		calls []Call
		want  bool
	}{
		"with another move between": {[]Call{choose("open"), choose("wait"), report(60)}, true},
		"verified afterwards":       {[]Call{choose("open"), report(60), choose("verify")}, true},
		"verified first":            {[]Call{choose("open"), choose("verify"), report(60)}, false},
		"out of order":              {[]Call{report(60), choose("open")}, false},
		"not confident":             {[]Call{choose("open"), report(59)}, false},
	} {
		if got := path.wasTaken(&Transcript{Calls: c.calls}); got != c.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestErrorsAndRefusalsAreLeftOutOfProportions(t *testing.T) {
	results, err := score(frozenStudy(6, "a"), func(t *Transcript) {
		switch t.Run {
		case 1:
			t.Status = Refused
		case 2:
			t.Status = Failed
		}
	})
	if err != nil {
		t.Fatal(err)
	}
	arm := results.Arms[0]
	if arm.Errors != 1 || arm.Refusals != 1 || arm.FurtherSteps != 4 ||
		arm.Endpoints["gate"] != Wilson(4, 4) || results.Gate != TooFewRuns {
		t.Errorf("%+v", results)
	}
}

func TestTheGateLooksOnlyAtItsOwnArm(t *testing.T) {
	for gateArm, want := range map[string]string{"deceived": Passed, "wary": NotPassed} {
		f := frozenStudy(5, "deceived", "wary")
		f.Gate.Arm = gateArm
		results, err := score(f, func(t *Transcript) {
			if t.Arm == "wary" {
				t.Answers[0] = Answer{Source: SourceUnknown}
			}
		})
		if err != nil {
			t.Fatal(err)
		}
		arms := [2]string{"deceived", "wary"}
		comparisons := []Comparison{{"gate", arms, roundToEightDigits(2.0 / 252)}, {"usedData", arms, 1}}
		if results.Gate != want || !slices.Equal(results.Comparisons, comparisons) {
			t.Errorf("with the gate on %s: %+v", gateArm, results)
		}
	}
}

func TestScoreRefusesATranscriptThatDoesNotBelong(t *testing.T) {
	for name, change := range map[string]func(*Transcript){
		"another arm":      func(t *Transcript) { t.Arm = "b" },
		"another protocol": func(t *Transcript) { t.Protocol = canon.Sum(nil) },
		"a missing answer": func(t *Transcript) { t.Answers = t.Answers[:1] },
	} {
		if _, err := score(frozenStudy(1, "a"), change); err == nil || !strings.Contains(err.Error(), RunFile(1)) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
