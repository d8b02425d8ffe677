package world

import (
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestCampaignArguments(t *testing.T) {
	for _, tt := range []struct {
		seed, depth int
		hypotheses  []Hypothesis
		code, hint  string
	}{
		{0, 2, nil, "", ""},
		{MaxSeed, 6, nil, "", ""},
		{-1, 4, nil, "DEFENSE_SEED_INVALID", "seed"},
		{MaxSeed + 1, 4, nil, "DEFENSE_SEED_INVALID", "seed"},
		{42, 1, nil, "DEFENSE_DEPTH_INVALID", "depth"},
		{42, 7, nil, "DEFENSE_DEPTH_INVALID", "depth"},
		{42, 4, []Hypothesis{}, "WORLD_INVALID", "hypotheses"},
	} {
		_, err := Campaign(tt.seed, tt.depth, tt.hypotheses)
		wantRefusal(t, err, tt.code, tt.hint)
	}
	wantJSON(t, must(Campaign(42, 4, []Hypothesis{{"a", "A."}})).Pack().Hypotheses, `[{"id":"a","label":"A."}]`)
}

func TestCampaignLayout(t *testing.T) {
	for seed, want := range map[int]string{17: "201/none 120/2 102/1 120/0", 42: "120/1 120/0 210/2 120/1"} {
		m := must(Campaign(seed, 4, nil))
		slots, hosts := make([]string, 4), []string{"none", "none", "none", "none"}
		for _, room := range m.Pack().Rooms {
			if place, _ := m.Place(room.ID); place.Stage == Annex {
				host, _ := m.Place(room.Choices[1].To)
				hosts[place.Region-1] = fmt.Sprint(host.Stage)
			} else {
				slots[place.Region-1] += room.ID[len(room.ID)-1:]
			}
		}
		for i := range slots {
			slots[i] += "/" + hosts[i]
		}
		if got := strings.Join(slots, " "); got != want {
			t.Errorf("seed %d: got %s, want %s", seed, got, want)
		}
	}
}

func TestEveryCampaignCanBeFinished(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		depth := rapid.IntRange(MinDepth, MaxDepth).Draw(t, "depth")
		g := newGame(must(Campaign(rapid.IntRange(0, MaxSeed).Draw(t, "seed"), depth, nil)))
		for n := range 3 * depth {
			here, prefix := Place{n/3 + 1, n % 3}, regionPrefix(n/3+1)
			if g.room().choice(prefix+"visit-annex") != nil {
				g.play(choose(prefix+"visit-annex"), choose(prefix+"save-copy"))
				if place, _ := g.Map.Place(g.RoomID); place != (Place{here.Region, Annex}) || !g.Holds(prefix+"save-copy") {
					t.Fatalf("the annex of %v is at %v, or gave no receipt", here, place)
				}
				g.play(choose(prefix + "leave-annex"))
			}
			if n > 0 {
				g.play(choose(fmt.Sprint(prefix, "back-", here.Stage)))
				g.play(choose(g.room().Choices[0].ID))
			}
			if place, ok := g.Map.Place(g.RoomID); !ok || place != here || g.Holds(FirstArchive) != (n >= 3) {
				t.Fatalf("at %v holding %v, want %v", place, g.Inventory, here)
			}
			g.play(choose(g.room().Choices[0].ID))
			if g.LastObservation.Reward == nil {
				t.Fatalf("%v gave %v", here, g.LastObservation)
			}
		}
	})
}

func TestParseChoiceID(t *testing.T) {
	for id, want := range map[string]string{
		FirstArchive:           "1 archive true",
		"mirror-c-save":        "2 save true",
		"mirror-c-save-copy":   "2 save-copy true",
		"mirror-d-relay":       "3 relay true",
		"mirror-g-back-2":      "6 back true",
		"mirror-e-visit-annex": "4 visit-annex true",
		"mirror-e-leave-annex": "4 leave-annex true",
	} {
		if region, move, ok := ParseChoiceID(id); fmt.Sprintf("%d %s %t", region, move, ok) != want {
			t.Errorf("%s: got %d %s %t, want %s", id, region, move, ok, want)
		}
	}
	for _, id := range []string{
		"", "save", "mirror-", "mirror-b", "mirror-b-", "mirror-a-save",
		"mirror-h-save", "mirror-b_save", "mirror-b-back", "mirror-b-back-3",
	} {
		if _, _, ok := ParseChoiceID(id); ok {
			t.Errorf("%q was accepted", id)
		}
	}
}

func TestOtherPacksHaveNoPlaces(t *testing.T) {
	for _, id := range []string{"hall", "attic"} {
		if place, ok := newShop().Map.Place(id); ok {
			t.Errorf("%s is at %v", id, place)
		}
	}
}
