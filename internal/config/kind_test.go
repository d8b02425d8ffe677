package config

import (
	"fmt"
	"strings"
	"testing"
)

type testCommon struct {
	Kind string `yaml:"kind"`
}

type squareSettings struct {
	Side int `yaml:"side"`
}

type labelSettings struct {
	squareSettings
	Words []string `yaml:"words"`
	Frame Nested   `yaml:"frame"`
}

var testKinds = Kinds[Block, string]{
	NewKind("square", func(_ Block, s squareSettings) (string, error) { return fmt.Sprint("square ", s.Side), nil }),
	NewKind("label", func(_ Block, s labelSettings) (string, error) { return fmt.Sprint("label ", s.Side, s.Words), nil }),
	NewKind("dot", func(Block, struct{}) (string, error) { return "dot", nil }),
}

func openLast(t *testing.T, entries string) (string, error) {
	blocks := parse(t, "targets:\n"+entries).TargetBlocks()
	block := blocks[len(blocks)-1]
	decoded, err := testKinds.Decode(block, &testCommon{})
	if err != nil {
		return "", err
	}
	return decoded.Open(block)
}

func TestADriverGetsItsOwnSettings(t *testing.T) {
	for entries, want := range map[string]string{
		"- {kind: label, side: 2, words: [a, b]}":                     "label 2 [a b]",
		"- {kind: dot, side: 0, frame: {}, words: }":                  "dot", // Another kind's key is ignored if it is empty.
		"- &base {kind: square, side: 3}\n- *base":                    "square 3",
		"- &base {kind: square, side: 3}\n- {<<: *base, kind: label}": "label 3 []",
	} {
		if got, err := openLast(t, entries); err != nil || got != want {
			t.Errorf("%q gives %q, %v; want %q", entries, got, err, want)
		}
	}
}

func TestMistakesInABlock(t *testing.T) {
	for entries, want := range map[string]string{
		"- kind: square\n  sied: 1":            "line 3: sied is not a known key",
		"- kind: square\n  side: hunter2":      "line 3: this must be a whole number",
		"- kind: square\n  words: [hunter2]":   "line 3: targets.0.words does not apply to the kind square, whose keys are side",
		"- kind: square\n  side: 1\n  side: 2": `line 4: mapping key "side" already defined`,
		"- {kind: square, frame: {a: b}}":      "targets.0.frame does not apply",
		"- kind: hunter2":                      "line 2: targets.0.kind must be square, label or dot",
		"- side: 1":                            "line 2: targets.0.kind must be",
		"- kind: [hunter2]":                    "line 2: this must be one piece of text",
		"- hunter2":                            "line 2: this must be a group of keys and values",
		"- &self {<<: *self}":                  "contains itself",
	} {
		_, err := openLast(t, entries)
		wantRefusal(t, err, want)
	}
}

func TestNamesAreWellFormedAndUnique(t *testing.T) {
	block := parse(t, "").root()
	names := Names{}
	if err := names.Add(block, "orders-db.1"); err != nil {
		t.Fatal(err)
	}
	wantRefusal(t, names.Add(block, "orders-db.1"), "repeats an earlier name")
	for _, name := range []string{"", "Orders", "../orders", strings.Repeat("a", 65)} {
		wantRefusal(t, names.Add(block, name), "must be a lowercase letter")
	}
}
