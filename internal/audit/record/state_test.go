package record

import (
	"maps"
	"slices"
	"testing"
)

// reachable returns the states that a request can come to from start, without events of the avoided kinds.
func reachable(start State, avoided ...string) []State {
	seen := map[State]bool{}
	for queue := []State{start}; len(queue) > 0; queue = queue[1:] {
		for _, t := range transitions {
			if !queue[0].Allows(t.Kind) || slices.Contains(avoided, t.Kind) {
				continue
			}
			for _, to := range t.To {
				if !seen[to] {
					seen[to] = true
					queue = append(queue, to)
				}
			}
		}
	}
	return slices.Sorted(maps.Keys(seen))
}

func TestWhereARequestCanGo(t *testing.T) {
	for name, c := range map[string]struct{ got, want []State }{
		"from the start": {
			reachable(NotMade),
			[]State{Abandoned, Approved, AwaitingHuman, Claimed, Completed, Denied, Expired, NotApplied, Fenced, Unknown},
		},
		"without an approval":         {reachable(NotMade, RotationApproved), []State{AwaitingHuman, Denied, Expired, Fenced}},
		"without a claim":             {reachable(NotMade, RotationClaimed), []State{Approved, AwaitingHuman, Denied, Expired, Fenced}},
		"once claimed":                {reachable(Claimed), []State{Abandoned, Claimed, Completed, NotApplied, Unknown}},
		"claimed, with no result":     {reachable(Claimed, RotationResult), []State{Abandoned, Claimed}},
		"expired, not approved again": {reachable(Expired, RotationApproved), []State{AwaitingHuman, Denied, Expired, Fenced}},
	} {
		if !slices.Equal(c.got, c.want) {
			t.Errorf("%s, a request can become %v; want %v", name, c.got, c.want)
		}
	}
}

func TestWhichStatesAreFinal(t *testing.T) {
	final := slices.DeleteFunc(reachable(NotMade), func(s State) bool { return !s.IsFinal() })
	if want := []State{Abandoned, Completed, Denied, NotApplied, Fenced}; !slices.Equal(final, want) {
		t.Errorf("the final states are %v; want %v", final, want)
	}
}

func TestEachKindHasOneRowAndNoEventCompletesByOmission(t *testing.T) {
	seen := map[string]bool{}
	for _, row := range transitions {
		if seen[row.Kind] || row.To[0] == Completed {
			t.Errorf("%+v repeats a kind, or lets an event that names no state complete a request", row)
		}
		seen[row.Kind] = true
	}
}

func TestCheckTransition(t *testing.T) {
	for _, c := range []struct {
		kind     string
		from, to State
		allowed  bool
	}{
		{RotationClaimed, Approved, Claimed, true},
		{RotationApproved, AwaitingHuman, AwaitingHuman, true},
		{RotationClaimed, AwaitingHuman, Claimed, false},
		{RotationClaimed, Approved, Completed, false},
		{RotationRequested, Denied, AwaitingHuman, false},
		{RotationStep, Claimed, Claimed, false},
	} {
		if err := CheckTransition(c.kind, c.from, c.to); (err == nil) != c.allowed {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}
