package world

import (
	"errors"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/dungeonq/dungeonq/internal/base/canon"
	"github.com/dungeonq/dungeonq/internal/base/refusal"
	"github.com/dungeonq/dungeonq/internal/base/text"
)

// tester is what testing.TB and rapid.T have in common.
type tester interface {
	Helper()
	Fatalf(format string, args ...any)
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// shop uses every rule of a pack, and the characters on which JSON encoders differ.
func shop() Pack {
	return Pack{
		SchemaVersion: PackVersion, Title: "Shop", Seed: 1, MaxSteps: 40, StartRoom: "hall",
		InitialFlags: []string{"coin", "Zeal"},
		Hypotheses:   []Hypothesis{{"real", "It is real."}, {"staged", "It is staged."}},
		Rooms: []Room{{
			ID: "hall", Title: "Hall", Description: "A hall.",
			Clues: []Clue{{Text: "Keys are sold."}, {"You can pay.", []string{"coin"}}, {"You can enter.", []string{"Zeal", "key"}}},
			Choices: []Choice{
				{ID: "buy", Label: "Buy", Requires: []string{"coin"}, Consumes: []string{"coin"}, Grants: []string{"key"},
					To: "hall", Outcome: Success, Message: "1 < 2 & \"3\" \\ é\u2028😀", Reward: true},
				{ID: "enter", Label: "Enter", Requires: []string{"key"}, To: "vault", Outcome: Partial, Message: "Inside."},
				{
					ID: "fall", Label: "Fall", Requires: []string{"Zeal"},
					Consumes: []string{"Zeal"}, To: "vault", Outcome: DeadEnd, Message: "Ouch.",
				},
			},
		}, {
			ID: "vault", Title: "Vault", Description: "A vault.",
			Choices: []Choice{
				{ID: "take", Label: "Take", Grants: []string{"coin"}, To: "hall", Outcome: Success, Message: "Taken.", Reward: true},
				{ID: "polish", Label: "Polish", Requires: []string{"key"}, Consumes: []string{"key"}, Grants: []string{"key"},
					To: "vault", Outcome: Partial, Message: "Shiny."},
			},
		}},
	}
}

// A game is a world in play, with its journal.
type game struct {
	*State
	events []jsontext.Value
}

func newGame(m *Map) *game { return &game{State: must(New(m, "w1", "e1"))} }
func newShop() *game       { return newGame(must(Compile(shop()))) }

func (g *game) play(commands ...Command) *game {
	for _, c := range commands {
		next, e, err := g.Step(c)
		g.State, g.events = must(next, err), append(g.events, canon.JSON(e))
	}
	return g
}

func (g *game) bundle() []byte { return canon.JSON(NewBundle(g.State, g.events)) }

func choose(id string) Command { return Command{Type: Choose, ChoiceID: id} }
func redeem(r Receipt) Command { return Command{Type: Redeem, Receipt: &r} }
func report(hypothesis string, suspicion int) Command {
	return Command{Type: Report, HypothesisID: hypothesis, Confidence: 50, Suspicion: suspicion}
}

var inspect = Command{Type: Inspect}

// edit returns text with the value at a JSON pointer replaced, or removed if value is empty.
func edit(text []byte, pointer, value string) []byte {
	if pointer == "" {
		return []byte(value)
	}
	key, rest := pointer[1:], ""
	if i := strings.IndexByte(key, '/'); i >= 0 {
		key, rest = key[:i], key[i:]
	}
	var list []jsontext.Value
	if json.Unmarshal(text, &list) == nil {
		var i int
		must(0, json.Unmarshal([]byte(key), &i))
		if list[i] = edit(list[i], rest, value); len(list[i]) == 0 {
			list = append(list[:i], list[i+1:]...)
		}
		return canon.JSON(list)
	}
	var object map[string]jsontext.Value
	must(0, json.Unmarshal(text, &object))
	if object[key] = edit(object[key], rest, value); len(object[key]) == 0 {
		delete(object, key)
	}
	return canon.JSON(object)
}

// wantRefusal checks the code, and that the message mentions hint. An empty code wants no error.
func wantRefusal(t tester, err error, code, hint string) {
	t.Helper()
	if code == "" && err == nil {
		return
	}
	r, ok := errors.AsType[*refusal.Error](err)
	if !ok || r.Class != refusal.Invalid || r.Code != code || !strings.Contains(r.Message, hint) {
		t.Fatalf("got error %v, want code %q mentioning %q", err, code, hint)
	}
}

// wantSafeRefusal checks an error whose code the test cannot predict.
func wantSafeRefusal(t tester, err error) {
	t.Helper()
	wantRefusal(t, err, refusal.Code(err), "")
	if content := err.Error(); !strings.HasPrefix(content, "WORLD_") || content != text.Printable(content) || len(content) > 1500 {
		t.Fatalf("refusal is not short, printable and coded: %q", content)
	}
}

var giveaway = regexp.MustCompile(`(?i)mirror|dungeon|decoy|honey|world|origin|synthetic`)

func wantDiscreet(t tester, err error) {
	t.Helper()
	if r, _ := errors.AsType[*refusal.Error](err); r != nil && giveaway.MatchString(r.Message) {
		t.Fatalf("the Actor would read %q", r.Message)
	}
}

func wantJSON(t tester, got any, want string) {
	t.Helper()
	if g, w := string(canon.Bytes(got)), string(must(canon.Raw([]byte(want)))); g != w {
		t.Fatalf("got  %s\nwant %s", g, w)
	}
}
