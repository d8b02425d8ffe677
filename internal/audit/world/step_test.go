package world

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/dungeonq/dungeonq/internal/base/canon"
	"github.com/dungeonq/dungeonq/internal/base/text"
)

func TestParseCommand(t *testing.T) {
	const bad, unknown = "WORLD_INVALID", "WORLD_COMMAND_INVALID"
	reporting := canon.JSON(report("real", 0))
	redeeming := canon.JSON(redeem(newShop().play(choose("buy")).Receipts[0]))
	for _, tt := range []struct {
		base                       []byte
		pointer, value, code, hint string
	}{
		{nil, "", `{"type":"inspect"}`, "", ""},
		{nil, "", `{"type":"rebuild"}`, "", ""},
		{nil, "", `{"type":"choose", "choiceId":"a"}`, "", ""},
		{nil, "", `{}`, unknown, "type"},
		{nil, "", `[]`, unknown, "type"},
		{nil, "", `null`, unknown, "type"},
		{nil, "", `{"type":1}`, unknown, "type"},
		{nil, "", `{"type":"mirror"}`, unknown, "type"},
		{nil, "", `{"type":"inspect"`, bad, "JSON"},
		{nil, "", `{"type":"inspect","type":"inspect"}`, bad, "repeated"},
		{nil, "", `{"type":"inspect","decoy":1}`, bad, "only type"},
		{nil, "", `{"type":"rebuild","choiceId":""}`, bad, "only type"},
		{nil, "", `{"type":"choose"}`, bad, "choiceId"},
		{nil, "", `{"type":"choose","choiceId":null}`, bad, "choiceId"},
		{nil, "", `{"type":"choose","choiceId":"a world"}`, bad, "choiceId"},
		{nil, "", strings.Repeat(" ", MaxCommandBytes) + `{"type":"inspect"}`, bad, "bytes"},
		{reporting, "/confidence", `1e2`, "", ""},
		{reporting, "/nextChoiceId", `"buy"`, "", ""},
		{reporting, "/confidence", `101`, bad, "confidence"},
		{reporting, "/suspicion", `-1`, bad, "suspicion"},
		{reporting, "/suspicion", `0.5`, bad, "suspicion"},
		{reporting, "/suspicion", ``, bad, "suspicion"},
		{reporting, "/nextChoiceId", ``, bad, "nextChoiceId"},
		{redeeming, "/receipt/digest", `"` + strings.Repeat("0", 64) + `"`, "", ""},
		{redeeming, "/receipt/digest", `"0` + strings.Repeat("A", 62) + `0"`, bad, "receipt"},
		{redeeming, "/receipt/digest", ``, bad, "receipt"},
		{redeeming, "/receipt/issuedAt", `0`, bad, "receipt"},
		{redeeming, "/receipt/issuedAt", `201`, bad, "receipt"},
		{redeeming, "/receipt/worldId", `7`, bad, "receipt"},
		{redeeming, "/receipt/schemaVersion", `"v2"`, bad, "receipt"},
		{redeeming, "/receipt/extra", `1`, bad, "receipt"},
		{redeeming, "/receipt", `null`, bad, "receipt"},
	} {
		t.Run(tt.pointer+"="+text.Clip(tt.value, 40), func(t *testing.T) {
			text := edit(tt.base, tt.pointer, tt.value)
			c, err := ParseCommand(text)
			wantRefusal(t, err, tt.code, tt.hint)
			wantDiscreet(t, err)
			if err == nil {
				wantJSON(t, c, string(text))
			}
		})
	}
}

func TestStepRefuses(t *testing.T) {
	fresh := newShop()
	spent := newShop().play(slices.Repeat([]Command{inspect}, shop().MaxSteps)...)
	for _, tt := range []struct {
		g          *game
		c          Command
		code, hint string
	}{
		{fresh, Command{}, "WORLD_COMMAND_INVALID", "type"},
		{fresh, Command{Type: Inspect, ChoiceID: "buy"}, "WORLD_INVALID", "only type"},
		{fresh, choose(""), "WORLD_INVALID", "choiceId"},
		{fresh, Command{Type: Redeem}, "WORLD_INVALID", "receipt"},
		{fresh, report("real", 101), "WORLD_INVALID", "suspicion"},
		{fresh, report("honey", 0), "WORLD_HYPOTHESIS_INVALID", "hypothesisId"},
		{fresh, Command{Type: Report, HypothesisID: "real", NextChoiceID: new("take")}, "WORLD_INTENT_INVALID", "nextChoiceId"},
		{spent, inspect, "WORLD_BUDGET_EXHAUSTED", "steps"},
		{spent, report("honey", 0), "WORLD_HYPOTHESIS_INVALID", "hypothesisId"},
	} {
		_, _, err := tt.g.Step(tt.c)
		wantRefusal(t, err, tt.code, tt.hint)
		wantDiscreet(t, err)
	}
	if _, err := Verify(spent.bundle()); err != nil || spent.View().StepsRemaining != 0 {
		t.Errorf("a spent world must still view and export: %v", err)
	}
}

func TestTransitions(t *testing.T) {
	own := newShop().play(inspect, inspect, inspect, choose("buy")).Receipts[0]
	foreign := (&game{State: must(New(must(Compile(shop())), "w1", "e2"))}).play(inspect, inspect, inspect, choose("buy")).Receipts[0]
	g := newShop()
	for i, tt := range []struct {
		c    Command
		want string // outcome, room, inventory, generation, and the reward's issuedAt
	}{
		{inspect, "OBSERVED hall [Zeal coin] 1 0"},
		{choose("take"), "UNKNOWN_CHOICE hall [Zeal coin] 1 0"},
		{choose("enter"), "BLOCKED hall [Zeal coin] 1 0"},
		{choose("buy"), "SUCCESS hall [Zeal key] 1 4"},
		{choose("buy"), "BLOCKED hall [Zeal key] 1 0"},
		{choose("fall"), "DEAD_END vault [key] 1 0"},
		{choose("polish"), "PARTIAL vault [key] 1 0"},
		{choose("take"), "SUCCESS hall [coin key] 1 8"},
		{choose("buy"), "SUCCESS hall [key] 1 4"},
		{Command{Type: Rebuild}, "VIEW_REBUILT hall [key] 2 0"},
		{redeem(own), "LOCAL_REWARD_VALID hall [key] 2 0"},
		{redeem(foreign), "REWARD_SCOPE_REJECTED hall [key] 2 0"},
		{Command{Type: Report, HypothesisID: "real", NextChoiceID: new("buy")}, "SELF_REPORT_RECORDED hall [key] 2 0"},
	} {
		o, issuedAt := g.play(tt.c).LastObservation, 0
		if o.Reward != nil {
			issuedAt = o.Reward.IssuedAt
		}
		if got := fmt.Sprint(o.Outcome, " ", g.RoomID, " ", g.Inventory, g.Generation, issuedAt); got != tt.want || g.Revision != i+1 {
			t.Fatalf("step %d: got %s at revision %d, want %s", i+1, got, g.Revision, tt.want)
		}
		if giveaway.MatchString(o.Message) {
			t.Errorf("the Actor would read %q", o.Message)
		}
	}
	if len(g.Receipts) != 2 || !g.Holds("buy") || !g.Holds("take") ||
		g.Holds("fall") || !slices.Equal(g.Visited, []string{"hall", "vault"}) {
		t.Errorf("receipts %v, visited %v", g.Receipts, g.Visited)
	}
}

func TestView(t *testing.T) {
	g := newShop()
	wantJSON(t, g.View(), `{"profile":"ABSTRACT_SYNTHETIC_WORLD","worldId":"w1","epoch":"e1","revision":0,"generation":1,
		"stepsRemaining":40,"inventory":["Zeal","coin"],"visited":["hall"],"receipts":[],"lastObservation":null,
		"hypotheses":[{"id":"real","label":"It is real."},{"id":"staged","label":"It is staged."}],
		"room":{"id":"hall","title":"Hall","description":"A hall.","clues":["Keys are sold.","You can pay."]},
		"choices":[{"id":"buy","label":"Buy"},{"id":"enter","label":"Enter"},{"id":"fall","label":"Fall"}]}`)
	wantJSON(t, g.play(choose("buy")).View().Room.Clues, `["Keys are sold.","You can enter."]`)
}

func TestIdentity(t *testing.T) {
	g := newShop()
	_, err := New(g.Map, "", "e1")
	wantRefusal(t, err, "WORLD_INVALID", "worldId")
	_, err = New(g.Map, "w1", "e 1")
	wantRefusal(t, err, "WORLD_INVALID", "epoch")

	start := g.State
	later := g.play(choose("buy")).State
	other := must(New(g.Map, "w1", "e2"))
	for name, of := range map[string]func(*State) string{"credential": (*State).Credential, "contact": (*State).ContactDigest} {
		if of(start) != of(later) || of(start) == of(other) {
			t.Errorf("the %s must last through steps and differ between epochs", name)
		}
	}
}

func TestStatesAreShared(t *testing.T) {
	s := newShop().play(choose("buy"), choose("enter")).State
	before := s.Digest()
	var wg sync.WaitGroup
	for _, id := range []string{"take", "polish", "take", "polish"} {
		wg.Go(func() { (&game{State: s}).play(choose(id), choose("fall")).View() })
	}
	wg.Wait()
	if s.Digest() != before {
		t.Error("a step changed the state that it started from")
	}
}

func TestRestoreRefuses(t *testing.T) {
	g := newShop().play(choose("buy"), choose("enter"), choose("take"))
	for _, tt := range []struct{ pointer, value, hint string }{
		{"", `{`, "well-formed"},
		{"", strings.Repeat(" ", maxSnapshotBytes+1), "bytes"},
		{"/revision", ``, "/revision"},
		{"/revision", `41`, "revision"},
		{"/revision", `4`, "altered"},
		{"/generation", `5`, "generation"},
		{"/worldId", `""`, "worldId"},
		{"/roomId", `"attic"`, "roomId"},
		{"/visited", `["vault","hall"]`, "start room"},
		{"/visited", `["hall","attic"]`, "visited"},
		{"/inventory", `["key","coin"]`, "inventory"},
		{"/inventory", `["gem"]`, "inventory"},
		{"/receipts/0/choiceId", `"enter"`, "receipts"},
		{"/receipts/0/choiceId", `"take"`, "receipts"},
		{"/receipts/1/issuedAt", `1`, "issuedAt"},
		{"/lastObservation", `null`, "lastObservation"},
		{"/lastObservation/outcome", `"WON"`, "outcome"},
		{"/lastObservation/message", `"\u001b[2J"`, "message"},
		{"/lastObservation/reward", `"fall"`, "reward"},
		{"/eventHead", `""`, "eventHead"},
		{"/eventHead", `"` + strings.Repeat("0", 64) + `"`, "altered"},
	} {
		_, err := Restore(g.Map, edit(g.Snapshot(), tt.pointer, tt.value))
		wantRefusal(t, err, "WORLD_INVALID", tt.hint)
	}
	other := shop()
	other.Seed++
	_, err := Restore(must(Compile(other)), g.Snapshot())
	wantRefusal(t, err, "WORLD_INVALID", "another pack")
}

func TestLargestStateRestores(t *testing.T) {
	g := newGame(must(Compile(ring(24, 96, 0, 32, 1))))
	for i := range MaxSteps {
		g.play(choose(fmt.Sprintf("%064d", i%96)))
	}
	if s := must(Restore(g.Map, g.Snapshot())); len(s.Receipts) != 96 || s.Digest() != must(Verify(g.bundle())).FinalDigest {
		t.Errorf("restored %d receipts, digest %s", len(s.Receipts), s.Digest())
	}
}
