package world

import (
	"bytes"
	"slices"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"pgregory.net/rapid"

	"github.com/dungeonq/dungeonq/internal/base/canon"
)

var someMaps = []*Map{must(Compile(shop())), must(Campaign(42, 2, nil))}

func drawCommand(t *rapid.T, s *State) Command {
	here := rapid.SampledFrom(s.room().Choices).Draw(t, "choice").ID
	switch kind := rapid.IntRange(0, 9).Draw(t, "kind"); {
	case kind == 9:
		return inspect
	case kind == 8:
		return Command{Type: Rebuild}
	case kind == 7:
		return choose("elsewhere")
	case kind == 6:
		c := report(rapid.SampledFrom(s.Map.pack.Hypotheses).Draw(t, "hypothesis").ID, rapid.IntRange(0, 100).Draw(t, "suspicion"))
		c.NextChoiceID = rapid.Ptr(rapid.Just(here), true).Draw(t, "next")
		return c
	case kind == 5 && len(s.Receipts) > 0:
		r := rapid.SampledFrom(s.Receipts).Draw(t, "receipt")
		r.IssuedAt += rapid.IntRange(0, 1).Draw(t, "forgery")
		return redeem(r)
	default:
		return choose(here)
	}
}

// drawGame plays at random, and returns the states by revision too.
func drawGame(t *rapid.T) (*game, []*State) {
	g := newGame(someMaps[rapid.IntRange(0, len(someMaps)-1).Draw(t, "map")])
	states := []*State{g.State}
	for range rapid.IntRange(1, 24).Draw(t, "steps") {
		states = append(states, g.play(drawCommand(t, g.State)).State)
	}
	return g, states
}

func TestAnyPlayVerifies(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		g, states := drawGame(t)
		v := must(Verify(g.bundle()))
		for i, s := range states {
			if v.States[i].Digest() != s.Digest() {
				t.Fatalf("revision %d replays to another state", i)
			}
		}
		for i, text := range g.events {
			var e Event
			must(0, json.Unmarshal(text, &e))
			wantJSON(t, e, string(text))
			wantJSON(t, v.Events[i], string(text))
		}
	})
}

// digestWithout hashes v the slow and plain way, less one key.
func digestWithout(v any, key string) string {
	return canon.Digest(jsontext.Value(edit(canon.JSON(v), "/"+key, "")))
}

func TestDigestsAreThePlainOnes(t *testing.T) {
	whole := func(s *State) map[string]any {
		return map[string]any{
			"schemaVersion": "dungeonq.world-state/v1", "profile": Profile, "pack": s.Map.Pack(), "packDigest": canon.Digest(s.Map.Pack()),
			"worldId": s.WorldID, "epoch": s.Epoch, "revision": s.Revision, "generation": s.Generation,
			"roomId": s.RoomID, "visited": s.Visited, "inventory": s.Inventory, "receipts": s.Receipts,
			"lastObservation": s.LastObservation, "eventHead": orNull(s.EventHead),
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		g, states := drawGame(t)
		i := rapid.IntRange(0, len(g.events)-1).Draw(t, "event")
		var e Event
		must(0, json.Unmarshal(g.events[i], &e))
		got := []string{states[i].Digest(), e.BeforeDigest, e.AfterDigest, e.Digest}
		want := []string{
			canon.Digest(whole(states[i])), digestWithout(whole(states[i]), "eventHead"),
			digestWithout(whole(states[i+1]), "eventHead"), digestWithout(e, "digest"),
		}
		for _, r := range g.Receipts {
			got, want = append(got, r.Digest), append(want, digestWithout(r, "digest"))
		}
		if !slices.Equal(got, want) {
			t.Fatalf("got  %v\nwant %v", got, want)
		}
	})
}

func TestReplayResumesFromAnySnapshot(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		g, states := drawGame(t)
		i := rapid.IntRange(0, len(g.events)).Draw(t, "revision")
		s := must(Restore(g.Map, states[i].Snapshot()))
		if s.Digest() != states[i].Digest() || !bytes.Equal(s.Snapshot(), states[i].Snapshot()) {
			t.Fatalf("restored %s from %s", s.Snapshot(), states[i].Snapshot())
		}
		r := NewReplay(s)
		for _, event := range g.events[i:] {
			must(r.Next(event))
		}
		if r.State().Digest() != g.Digest() || r.Summary().EventCount != len(g.events)-i {
			t.Fatalf("resumed to %s, want %s", r.State().Snapshot(), g.Snapshot())
		}
	})
}

// alter changes or removes one value, at any depth.
func alter(t *rapid.T, text []byte) []byte {
	var pointers []string
	dec := jsontext.NewDecoder(bytes.NewReader(text))
	for _, err := dec.ReadToken(); err == nil; _, err = dec.ReadToken() {
		pointers = appendIfAbsent(pointers, string(dec.StackPointer()))
	}
	value := rapid.SampledFrom([]string{``, `null`, `1`, `2`, `"buy"`, `"inspect"`, `"SUCCESS"`, `[]`, `"` + canon.Sum(nil) + `"`})
	altered := edit(text, rapid.SampledFrom(pointers[1:]).Draw(t, "pointer"), value.Draw(t, "value"))
	if bytes.Equal(must(canon.Raw(altered)), must(canon.Raw(text))) {
		t.Skip("the value was already there")
	}
	return altered
}

func TestAnyAlteredEventFails(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		g, states := drawGame(t)
		i := rapid.IntRange(0, len(g.events)-1).Draw(t, "event")
		r, altered := NewReplay(states[i]), alter(t, g.events[i])
		if _, err := r.Next(altered); err == nil || r.State() != states[i] || r.Summary().EventCount != 0 {
			t.Fatalf("the replay moved on %s: %v", altered, err)
		}
		must(r.Next(g.events[i]))

		g.events[i] = altered
		if _, err := Verify(g.bundle()); err == nil {
			t.Fatalf("the bundle verified with %s", altered)
		}
	})
}

func TestAnyAlteredSnapshotFails(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		g, _ := drawGame(t)
		_, err := Restore(g.Map, alter(t, g.Snapshot()))
		wantRefusal(t, err, "WORLD_INVALID", "snapshot")
	})
}
