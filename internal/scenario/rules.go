package scenario

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/dungeonq/dungeonq/internal/canon"
	"github.com/dungeonq/dungeonq/internal/schema"
)

// A rule both checks a value and describes it, so the validator and the published schema cannot disagree.
type rule struct {
	schema schema.Schema
	check  func(v *validator, path string, n *node)
}

// and adds a check that involves other fields.
func (r rule) and(more func(v *validator, path string, n *node)) rule {
	return rule{r.schema, func(v *validator, path string, n *node) {
		r.check(v, path, n)
		more(v, path, n)
	}}
}

func leaf(s schema.Schema, code, right string, ok func(*node) bool) rule {
	return rule{s, func(v *validator, path string, n *node) {
		if !ok(n) {
			v.add(path, code, "Give %s.", right)
		}
	}}
}

func word(code string, words ...string) rule {
	return leaf(schema.String("", words...), code, strings.Join(words, " or "),
		func(n *node) bool { return n.is('"') && slices.Contains(words, n.text) })
}

func enum(words ...string) rule { return word("ENUM_INVALID", words...) }

var idPattern = regexp.MustCompile(`^syn-[a-z0-9][a-z0-9._-]{0,59}$`)

var (
	id = leaf(schema.String("").Matching(idPattern.String()), "SYNTHETIC_ID_REQUIRED",
		"syn- and then 1 to 60 lowercase letters, digits, dots, hyphens or underscores",
		func(n *node) bool { return n.is('"') && idPattern.MatchString(n.text) })
	boolean = leaf(schema.Schema{Type: "boolean"}, "BOOLEAN_REQUIRED", "true or false", func(n *node) bool {
		return n.is('t') || n.is('f')
	})
)

func integer(low, high int) rule {
	return leaf(schema.Integer("", low, high), "INTEGER_OUT_OF_RANGE",
		fmt.Sprintf("a whole number from %d to %d", low, high), func(n *node) bool {
			return n.is('0') && n.number == math.Trunc(n.number) && n.number >= float64(low) && n.number <= float64(high)
		})
}

var remedies = map[string]string{
	"EXTERNAL_REFERENCE_FORBIDDEN":    "Describe it in words; a pack holds no URL.",
	"LOCAL_PATH_FORBIDDEN":            "Describe it in words; a pack holds no file path.",
	"CREDENTIAL_LIKE_VALUE_FORBIDDEN": "This looks like a real credential. Remove it, and revoke it if it is one.",
	"ACTIVE_CONTENT_FORBIDDEN":        "Give plain text, without markup or script.",
	"CONTROL_CHARACTER_FORBIDDEN":     "Give one line, without tabs or control characters.",
}

func text(limit int) rule {
	return rule{schema.Schema{Type: "string", MinLength: new(1), MaxLength: &limit}, func(v *validator, path string, n *node) {
		if n.is('"') {
			for _, code := range canon.Screen(n.text) {
				v.add(path, code, "%s", remedies[code])
			}
		}
		if !n.is('"') || n.text == "" || canon.Units(n.text) > limit {
			v.add(path, "STRING_LENGTH_INVALID", "Give text of 1 to %d characters.", limit)
		}
	}}
}

type field struct {
	name string
	rule rule
}

// object gives a missing object the issues of its fields. Unknown keys are
// reported after the first lead fields.
func object(lead int, fields ...field) rule {
	described, names := schema.Fields{}, make([]string, len(fields))
	for i, f := range fields {
		described[f.name], names[i] = f.rule.schema, f.name
	}
	return rule{schema.Object(described), func(v *validator, path string, n *node) {
		for i, f := range fields {
			if i == lead && n != nil {
				for _, key := range slices.Sorted(slices.Values(n.keys)) {
					if !slices.Contains(names, key) {
						v.add(path+"."+key, "UNKNOWN_FIELD", "Remove it. The fields here are %s.", strings.Join(names, ", "))
					}
				}
			}
			f.rule.check(v, path+"."+f.name, n.get(f.name))
		}
	}}
}

// required is for an object that is an item of a list, or the root.
func required(r rule) rule {
	return rule{r.schema, func(v *validator, path string, n *node) {
		if !n.is('{') {
			v.add(path, "OBJECT_REQUIRED", "Give an object.")
			return
		}
		r.check(v, path, n)
	}}
}

// list refuses an item that repeats an earlier one, or if they are objects, its id.
func list(low, high int, item rule) rule {
	s := schema.List(item.schema)
	s.MinItems, s.MaxItems, s.UniqueItems = &low, &high, true
	return rule{s, func(v *validator, path string, n *node) {
		if !n.is('[') || len(n.items) < low || len(n.items) > high {
			v.add(path, "ARRAY_LENGTH_INVALID", "Give a list of %d to %d items.", low, high)
		}
		seen := map[string]bool{}
		for i := 0; n.is('[') && i < len(n.items) && len(v.issues) < maxIssues; i++ {
			at, key, code := index(path, i), n.items[i], "DUPLICATE_VALUE"
			item.check(v, at, key)
			if item.schema.Type == "object" {
				at, key, code = at+".id", key.get("id"), "DUPLICATE_ID"
			}
			if key.is('"') && seen[key.text] {
				v.add(at, code, "This repeats an earlier one.")
			} else if key.is('"') {
				seen[key.text] = true
			}
		}
	}}
}
