package world

import (
	"bytes"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/dungeonq/dungeonq/internal/base/canon"
)

// published reads a sample that the JavaScript DungeonQ wrote.
func published(t *testing.T, name string) []byte {
	t.Helper()
	const dir = "../../../../shared/reference"
	if _, err := os.Stat(dir); err != nil {
		t.Skip("../shared is absent")
	}
	return must(os.ReadFile(filepath.Join(dir, name)))
}

var prose = regexp.MustCompile(`"(title|description|text|label|message)":"[^"]*"`)

// structure is a pack without its texts.
func structure(m *Map) string { return prose.ReplaceAllString(string(m.Bytes()), `"$1":""`) }

func TestPublishedBundles(t *testing.T) {
	for _, name := range []string{"defense-v1/world.json", "workspace-pilot-v1/a-world.json", "workspace-pilot-v1/b-world.json"} {
		t.Run(name, func(t *testing.T) {
			file := published(t, name)
			v, err := Verify(file)
			if err != nil || len(v.Events) == 0 {
				t.Fatalf("no events, or %v", err)
			}
			g := game{State: v.Last()}
			for _, e := range v.Events {
				g.events = append(g.events, canon.JSON(e))
			}
			wantJSON(t, NewBundle(g.State, g.events), string(file))

			theirs := g.Map.Pack()
			ours := must(Campaign(theirs.Seed, theirs.MaxSteps/stepsPerRegion, nil))
			if theirs.Hypotheses[0].ID != "local-records" {
				ours = must(Campaign(theirs.Seed, theirs.MaxSteps/stepsPerRegion, theirs.Hypotheses))
			}
			wantJSON(t, structure(ours), string(canon.JSON(structure(g.Map))))
			for _, room := range theirs.Rooms {
				want, _ := ours.Place(room.ID)
				if got, ok := g.Map.Place(room.ID); !ok || got != want {
					t.Errorf("%s is at %v, want %v", room.ID, got, want)
				}
			}
		})
	}
}

func TestPublishedPack(t *testing.T) {
	file := published(t, "worlds/clockwork-archive.json")
	wantJSON(t, must(ParsePack(file)).Pack(), string(file))
}

func TestPublishedCredential(t *testing.T) {
	got := must(Verify(published(t, "workspace-pilot-v1/a-world.json"))).States[0].Credential()
	if !bytes.Contains(published(t, "workspace-pilot-v1/a-transcript.json"), []byte(got)) || len(got) != 43 {
		t.Errorf("the pilot was not issued %q", got)
	}
}

func TestPublishedContact(t *testing.T) {
	got := must(Verify(published(t, "defense-v1/world.json"))).States[0].ContactDigest()
	if !bytes.Contains(must(canon.Raw(published(t, "defense-v1/governance.json"))), []byte(`"eventDigest":"`+got+`"`)) {
		t.Errorf("no incident has eventDigest %s", got)
	}
}
