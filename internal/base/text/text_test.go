package text

import (
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"pgregory.net/rapid"
)

func TestText(t *testing.T) {
	for file, want := range map[string]string{
		"":                                 "",
		"a":                                "a",
		"é😀\r\n":                           "é😀\r\n",
		"\ufeffé😀":                         "é😀",
		"\xff\xfe\xe9\x00\x3d\xd8\x00\xde": "é😀",
		"\xfe\xff\x00\xe9\xd8\x3d\xde\x00": "é😀",
		"\ufffd":                           "\ufffd",
	} {
		if got, err := DecodeFile([]byte(file)); err != nil || string(got) != want {
			t.Errorf("Text(%q) = %q, %v; want %q", file, got, err, want)
		}
	}
	for fault, file := range map[string]string{
		"Latin-1":             "caf\xe9",
		"Latin-1 after a BOM": "\ufeffcaf\xe9",
		"a lone surrogate":    "\xff\xfe\x3d\xd8a\x00",
		"half a unit":         "\xfe\xff\x00a\x00",
		"half a character":    "caf\xc3",
	} {
		if got, err := DecodeFile([]byte(file)); err == nil || !strings.Contains(err.Error(), "save it as UTF-8") {
			t.Errorf("%s: Text = %q, %v", fault, got, err)
		}
	}
}

func TestUnits(t *testing.T) {
	if got := UTF16Len("aé€😀"); got != 5 {
		t.Errorf("Units = %d, want 5", got)
	}
}

// anyText mixes whole characters with broken ones.
var anyText = rapid.Custom(func(t *rapid.T) string {
	piece := rapid.OneOf(rapid.String(), rapid.SampledFrom([]string{"\x00", "\xff", "\xf0\x9f", "😀", "\x1b", "\u202e"}))
	return strings.Join(rapid.SliceOf(piece).Draw(t, "pieces"), "")
})

func TestClip(t *testing.T) {
	for _, tt := range []struct {
		in    string
		limit int
		want  string
	}{
		{"abc", 3, "abc"}, {"abc", 2, "ab"}, {"abc", 0, ""}, {"a😀", 4, "a"}, {"a😀b", 5, "a😀"},
		{"a\x00b", 9, "a\ufffdb"}, {"a\xffb", 9, "a\ufffdb"}, {"a\x00", 2, "a"},
	} {
		if got := Clip(tt.in, tt.limit); got != tt.want {
			t.Errorf("Clip(%q, %d) = %q, want %q", tt.in, tt.limit, got, tt.want)
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		limit := rapid.IntRange(0, 40).Draw(t, "limit")
		got := Clip(anyText.Draw(t, "text"), limit)
		if len(got) > limit || !utf8.ValidString(got) || strings.Contains(got, "\x00") || Clip(got, limit) != got {
			t.Fatalf("Clip = %q", got)
		}
	})
}

func TestPrintable(t *testing.T) {
	for in, want := range map[string]string{
		"café 😀":        "café 😀",
		"a\r\nb\t":      `a\u000d\u000ab\u0009`,
		"\x1b[2J\u009b": `\u001b[2J\u009b`,
		"\u202e\u2028":  `\u202e\u2028`,
		"\x9b":          "\ufffd",
	} {
		if got := Printable(in); got != want {
			t.Errorf("Printable(%q) = %q, want %q", in, got, want)
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		got := Printable(anyText.Draw(t, "text"))
		if !utf8.ValidString(got) ||
			strings.ContainsFunc(got, func(r rune) bool { return unicode.In(r, unicode.C, unicode.Zl, unicode.Zp) }) {
			t.Fatalf("Printable = %q", got)
		}
	})
}
