package world

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/unicode"

	"github.com/dungeonq/dungeonq/internal/base/canon"
	"github.com/dungeonq/dungeonq/internal/base/text"
)

func TestParsePack(t *testing.T) {
	const buy, bad = "/rooms/0/choices/0", "WORLD_INVALID"
	repeated := func(s string, n int) string { return `"` + strings.Repeat(s, n) + `"` }
	for _, tt := range []struct{ pointer, value, code, hint string }{
		{"", `{`, bad, "well-formed"},
		{"", `[]`, bad, "object"},
		{"", `null`, bad, "object"},
		{"", `{"seed":1,"seed":1}`, bad, "seed"},
		{"", `{"title":"\ud800"}`, bad, "well-formed"},
		{"", "\"\xff\"", bad, "UTF-8"},
		{"", `{"schemaVersion":"dungeonq.world/v2","maze":1}`, "WORLD_VERSION_UNSUPPORTED", PackVersion},
		{"/schemaVersion", `1`, "WORLD_VERSION_UNSUPPORTED", PackVersion},
		{"/schemaVersion", ``, bad, "/schemaVersion"},
		{"/__proto__", `{}`, bad, "/__proto__"},
		{buy + "/constructor", `1`, bad, buy + "/constructor"},
		{"/Title", `"x"`, bad, "/Title"},
		{"/title", strings.Repeat("[", 10) + strings.Repeat("]", 10), bad, "nested"},
		{"/title", repeated("😀", 50), "", ""},
		{"/title", repeated("😀", 51), bad, "/title"},
		{"/title", `" \u00a0\ufeff"`, bad, "/title"},
		{"/title", `"\u0085"`, "", ""},
		{"/title", `"see ftp://x"`, bad, "EXTERNAL_REFERENCE_FORBIDDEN"},
		{"/title", repeated("a", MaxPackBytes), "WORLD_TOO_LARGE", "131072"},
		{"/seed", `2147483647`, "", ""},
		{"/seed", `1.0`, "", ""},
		{"/seed", `2147483648`, bad, "/seed"},
		{"/seed", `-1`, bad, "/seed"},
		{"/seed", `1.5`, bad, "/seed"},
		{"/seed", `"1"`, bad, "/seed"},
		{"/seed", `null`, bad, "/seed"},
		{"/maxSteps", `3`, bad, "/maxSteps"},
		{"/maxSteps", `201`, bad, "/maxSteps"},
		{"/startRoom", `"-hall"`, bad, "/startRoom"},
		{"/startRoom", `"hallé"`, bad, "/startRoom"},
		{"/startRoom", repeated("a", 65), bad, "/startRoom"},
		{"/startRoom", repeated("a", 64), "WORLD_START_MISSING", "/startRoom"},
		{"/startRoom", `"vault"`, "", ""},
		{"/initialFlags", `["Zeal","Zeal"]`, bad, "/initialFlags"},
		{"/initialFlags", `null`, bad, "/initialFlags"},
		{"/hypotheses", `[]`, bad, "/hypotheses"},
		{"/hypotheses/1/id", `"real"`, bad, "/hypotheses"},
		{"/hypotheses/1/label", repeated("a", 161), bad, "/hypotheses/1/label"},
		{"/rooms", `[]`, bad, "/rooms"},
		{"/rooms/1", `null`, bad, "/rooms/1"},
		{"/rooms/1/id", `"hall"`, "WORLD_DUPLICATE_ROOM", "/rooms/1/id"},
		{"/rooms/1/description", repeated("a", 601), bad, "/rooms/1/description"},
		{"/rooms/0/clues/1/text", `"a\nb"`, bad, "/rooms/0/clues/1/text"},
		{"/rooms/0/clues/1/requires", `["gem"]`, "WORLD_FLAG_MISSING", "gem"},
		{"/rooms/1/choices/0/id", `"buy"`, "WORLD_DUPLICATE_CHOICE", "/rooms/1/choices/0/id"},
		{buy + "/reward", ``, bad, buy + "/reward"},
		{buy + "/outcome", `"BLOCKED"`, bad, buy + "/outcome"},
		{buy + "/message", `"<b>hi</b>"`, bad, buy + "/message"},
		{buy + "/requires", `[]`, "WORLD_CONSUME_UNBOUND", buy},
		{buy + "/requires", `["coin","gem"]`, "WORLD_FLAG_MISSING", "gem"},
		{buy + "/to", `"attic"`, "WORLD_ROOM_MISSING", "attic"},
		{"/rooms/0/choices/2/reward", `true`, "WORLD_DEAD_END_REWARD", "/rooms/0/choices/2"},
		{"/rooms/0/choices/2/grants", `["key"]`, "WORLD_DEAD_END_REWARD", "/rooms/0/choices/2"},
		{"/rooms/0/choices", `[]`, "WORLD_UNREACHABLE_ROOM", "vault"},
	} {
		t.Run(tt.pointer+"="+text.Clip(tt.value, 24), func(t *testing.T) {
			_, err := ParsePack(edit(canon.JSON(shop()), tt.pointer, tt.value))
			wantRefusal(t, err, tt.code, tt.hint)
		})
	}
}

// ring is a pack of the given size, with the longest ids, whose every choice rewards and leads onward.
func ring(rooms, choices, clues, flags, hypotheses int) Pack {
	id := func(n int) string { return fmt.Sprintf("%064d", n) }
	p := Pack{SchemaVersion: PackVersion, Title: "Ring", MaxSteps: MaxSteps, StartRoom: id(0)}
	for i := range hypotheses {
		p.Hypotheses = append(p.Hypotheses, Hypothesis{id(i), "Perhaps."})
	}
	for i := range rooms {
		p.Rooms = append(p.Rooms, Room{ID: id(i), Title: "Room", Description: "A room."})
	}
	for i := range choices {
		r := &p.Rooms[i%rooms]
		r.Choices = append(r.Choices, Choice{
			ID: id(i), Label: "On", Grants: []string{id(i % flags)}, To: id((i + 1) % rooms),
			Outcome: Success, Message: strings.Repeat("€", 200), Reward: true,
		})
	}
	for range clues {
		p.Rooms[0].Clues = append(p.Rooms[0].Clues, Clue{Text: "A clue."})
	}
	return p
}

func TestCompileLimits(t *testing.T) {
	garbled := shop()
	garbled.Title = "\xff"
	for hint, p := range map[string]Pack{
		"/rooms must":          ring(25, 25, 0, 1, 1),
		"choices of all rooms": ring(24, 97, 0, 1, 1),
		"/rooms/0/choices":     ring(1, 13, 0, 1, 1),
		"/rooms/0/clues":       ring(1, 1, 17, 1, 1),
		"all grants":           ring(24, 96, 0, 33, 1),
		"/hypotheses":          ring(1, 1, 0, 1, 13),
		"UTF-8":                garbled,
	} {
		_, err := Compile(p)
		wantRefusal(t, err, "WORLD_INVALID", hint)
	}
	for _, p := range []Pack{ring(24, 96, 16, 32, 12), ring(1, 12, 0, 1, 1), ring(1, 0, 0, 1, 1)} {
		_, err := Compile(p)
		wantRefusal(t, err, "", "")
	}
}

func TestMapOwnsItsPack(t *testing.T) {
	p := shop()
	m := must(Compile(p))
	p.Rooms[0].Choices[0].To = "vault"
	if m.Choice("buy").To != "hall" || m.Room("vault").Title != "Vault" || m.Room("buy") != nil || m.Choice("hall") != nil {
		t.Error("the indexes do not describe the pack as compiled")
	}
	if m.Digest() != canon.Digest(shop()) || !bytes.Equal(m.Bytes(), canon.Bytes(m.Pack())) {
		t.Error("the bytes or digest are not those of the pack as compiled")
	}
}

// savedAs returns JSON text in the forms that editors and shells save it.
func savedAs(text []byte) map[string][]byte {
	pretty := jsontext.Value(bytes.Clone(text))
	must(0, pretty.Indent())
	return map[string][]byte{
		"CR LF":    bytes.ReplaceAll(pretty, []byte("\n"), []byte("\r\n")),
		"BOM":      append([]byte("\ufeff"), text...),
		"UTF-16LE": must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(pretty)),
		"padded":   append(bytes.Repeat([]byte(" "), MaxPackBytes), text...),
	}
}

func TestPackAsSaved(t *testing.T) {
	for form, file := range savedAs(canon.JSON(shop())) {
		if m, err := ParsePack(file); err != nil || m.Digest() != canon.Digest(shop()) {
			t.Errorf("%s: another digest, or %v", form, err)
		}
	}
}
