// Package world is the state machine behind a decoy: a pack of rooms, the
// commands that move through it, and a hash-chained journal that anyone can
// replay. It is pure: the same pack, identity and commands give the same bytes.
//
// Every error is a [refusal.Error]. The slices and pointers that a Map or a State
// returns are shared, and must not be changed.
package world

import (
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/dungeonq/dungeonq/internal/base/canon"
)

// The version and the limits of a pack.
const (
	PackVersion  = "dungeonq.world/v1"
	MaxPackBytes = 131_072 // as compact JSON
	MaxSeed      = 1<<31 - 1
	MaxSteps     = 200
)

// A Pack describes a world's rooms and rules.
type Pack struct {
	SchemaVersion string       `json:"schemaVersion"`
	Title         string       `json:"title"`
	Seed          int          `json:"seed"`
	MaxSteps      int          `json:"maxSteps"`
	StartRoom     string       `json:"startRoom"`
	InitialFlags  []string     `json:"initialFlags"`
	Hypotheses    []Hypothesis `json:"hypotheses"`
	Rooms         []Room       `json:"rooms"`
}

// A Hypothesis is a belief that the Actor may report.
type Hypothesis struct {
	ID    string `json:"id"`
	Label string `json:"label"`
}

// A Room is one place in a pack.
type Room struct {
	ID          string   `json:"id"`
	Title       string   `json:"title"`
	Description string   `json:"description"`
	Clues       []Clue   `json:"clues"`
	Choices     []Choice `json:"choices"`
}

// A Clue is text that the Actor sees while holding all the flags that it requires.
type Clue struct {
	Text     string   `json:"text"`
	Requires []string `json:"requires"`
}

// A Choice leads to a room. It can require, grant and consume flags, and can earn a receipt.
type Choice struct {
	ID       string   `json:"id"`
	Label    string   `json:"label"`
	Requires []string `json:"requires"`
	Grants   []string `json:"grants"`
	Consumes []string `json:"consumes"`
	To       string   `json:"to"`
	Outcome  string   `json:"outcome"`
	Message  string   `json:"message"`
	Reward   bool     `json:"reward"`
}

// A Map is a valid pack, encoded and indexed once. Any number of worlds and
// goroutines may share it.
type Map struct {
	pack    Pack
	bytes   []byte
	digest  string
	rooms   map[string]*Room
	choices map[string]*Choice
	flags   map[string]bool // every flag that can be held
}

// ParsePack reads and validates a pack file.
func ParsePack(text []byte) (*Map, error) {
	if len(text) > MaxBundleBytes {
		return nil, packTooLarge()
	}
	raw, err := canonicalFile("pack", text)
	if err != nil {
		return nil, err
	}
	if len(raw) > MaxPackBytes {
		return nil, packTooLarge()
	}
	// Another version may have other fields, so the version is checked first.
	var head struct {
		Version jsontext.Value `json:"schemaVersion"`
	}
	if json.Unmarshal(raw, &head) == nil && head.Version != nil && stringOf(head.Version) != PackVersion {
		return nil, refuse("WORLD_VERSION_UNSUPPORTED", "schemaVersion must be %s.", PackVersion)
	}
	m := &Map{bytes: raw, digest: canon.Sum(raw)}
	if err := decode("pack", raw, &m.pack); err != nil {
		return nil, err
	}
	if err := m.validate(); err != nil {
		return nil, err
	}
	return m, nil
}

// Compile validates p as ParsePack does. The Map shares no memory with p.
func Compile(p Pack) (*Map, error) {
	text, err := json.Marshal(p)
	if err != nil {
		return nil, invalid("A text in the pack is not UTF-8; correct it.")
	}
	return ParsePack(text)
}

func packTooLarge() error {
	return refuse("WORLD_TOO_LARGE", "The pack is over %d bytes; shorten its texts or remove rooms.", MaxPackBytes)
}

// stringOf returns the string that v holds, or "" if it holds anything else.
func stringOf(v jsontext.Value) string {
	var s string
	if json.Unmarshal(v, &s) != nil {
		return ""
	}
	return s
}

// Pack returns the pack.
func (m *Map) Pack() *Pack { return &m.pack }

// Bytes returns the pack's canonical encoding.
func (m *Map) Bytes() []byte { return m.bytes }

// Digest returns the digest of the pack, which the formats call packDigest.
func (m *Map) Digest() string { return m.digest }

// Room returns the room with this id, or nil.
func (m *Map) Room(id string) *Room { return m.rooms[id] }

// Choice returns the choice with this id in any room, or nil.
func (m *Map) Choice(id string) *Choice { return m.choices[id] }

// choice returns the room's own choice with this id, or nil.
func (r *Room) choice(id string) *Choice {
	for i := range r.Choices {
		if r.Choices[i].ID == id {
			return &r.Choices[i]
		}
	}
	return nil
}
