package scenario

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/dungeonq/dungeonq/internal/base/canon"
	"github.com/dungeonq/dungeonq/internal/base/schema"
	"github.com/dungeonq/dungeonq/internal/base/text"
)

// This file holds the building blocks from which format.go defines a pack.

// A checkFunc reports what is wrong with the value n, which is nil if the value is missing.
type checkFunc func(v *validator, path string, n *node)

// A rule both checks a value and describes it in JSON Schema, so that the
// validator and the published schema cannot disagree.
type rule struct {
	schema *schema.Schema
	check  checkFunc
}

// and returns r with a further check that JSON Schema cannot express, such as a comparison with another field.
func (r rule) and(extra checkFunc) rule {
	return rule{r.schema, func(v *validator, path string, n *node) {
		r.check(v, path, n)
		extra(v, path, n)
	}}
}

// scalar returns a rule for a single value. If the value is not valid, it reports
// an issue with this code, whose message asks for what is wanted.
func scalar(s *schema.Schema, code, wanted string, valid func(*node) bool) rule {
	return rule{s, func(v *validator, path string, n *node) {
		if !valid(n) {
			v.report(path, code, "Give %s.", wanted)
		}
	}}
}

func enum(values ...string) rule { return enumWithCode("ENUM_INVALID", values...) }

func enumWithCode(code string, values ...string) rule {
	return scalar(schema.String("", values...), code, strings.Join(values, " or "), func(n *node) bool {
		return n.isString() && slices.Contains(values, n.text)
	})
}

var syntheticIDPattern = regexp.MustCompile(`^syn-[a-z0-9][a-z0-9._-]{0,59}$`)

var syntheticID = scalar(schema.Pattern("", syntheticIDPattern.String()), "SYNTHETIC_ID_REQUIRED",
	"an id that starts with syn- and continues with 1 to 60 lowercase letters, digits, dots, hyphens or underscores",
	func(n *node) bool { return n.isString() && syntheticIDPattern.MatchString(n.text) })

var boolean = scalar(&schema.Schema{Type: "boolean"}, "BOOLEAN_REQUIRED", "true or false", (*node).isBoolean)

func integer(low, high int) rule {
	wanted := fmt.Sprintf("a whole number from %d to %d", low, high)
	return scalar(schema.Integer("", low, high), "INTEGER_OUT_OF_RANGE", wanted, func(n *node) bool {
		return n.isNumber() && n.number == math.Trunc(n.number) && n.number >= float64(low) && n.number <= float64(high)
	})
}

// screeningMessages has a message for each code that [canon.Screen] returns.
var screeningMessages = map[string]string{
	"EXTERNAL_REFERENCE_FORBIDDEN":    "A pack may not contain a URL. Describe it in words.",
	"LOCAL_PATH_FORBIDDEN":            "A pack may not contain a file path. Describe it in words.",
	"CREDENTIAL_LIKE_VALUE_FORBIDDEN": "This looks like a real credential. Remove it, and revoke it if it is one.",
	"ACTIVE_CONTENT_FORBIDDEN":        "Give plain text, without markup or script.",
	"CONTROL_CHARACTER_FORBIDDEN":     "Give one line, without tabs or control characters.",
}

// freeText returns a rule for text that a pack's author writes. Its length is
// counted in UTF-16 code units, as JavaScript counts it.
func freeText(maxLength int) rule {
	s := &schema.Schema{Type: "string", MinLength: new(1), MaxLength: &maxLength}
	return rule{s, func(v *validator, path string, n *node) {
		if n.isString() {
			for _, code := range canon.Screen(n.text) {
				v.report(path, code, "%s", screeningMessages[code])
			}
		}
		if !n.isString() || n.text == "" || text.UTF16Len(n.text) > maxLength {
			v.report(path, "STRING_LENGTH_INVALID", "Give text of 1 to %d characters.", maxLength)
		}
	}}
}

// A field is one required key of an object.
type field struct {
	name string
	rule rule
}

// object returns a rule for an object that has exactly these fields. If the value
// is missing or is not an object, each of its fields is reported as missing.
func object(fields ...field) rule { return objectWithHeader(nil, fields...) }

// objectWithHeader is like [object], with further fields that are checked before
// anything else. Issues come in this order: the header, unknown keys, the body.
func objectWithHeader(header []field, body ...field) rule {
	properties := schema.Fields{}
	var names []string
	for _, f := range slices.Concat(header, body) {
		properties[f.name] = f.rule.schema
		names = append(names, f.name)
	}
	return rule{schema.Object(properties), func(v *validator, path string, n *node) {
		checkFields(v, path, n, header)
		checkNoUnknownKeys(v, path, n, names)
		checkFields(v, path, n, body)
	}}
}

func checkFields(v *validator, path string, n *node, fields []field) {
	for _, f := range fields {
		f.rule.check(v, path+"."+f.name, n.get(f.name))
	}
}

func checkNoUnknownKeys(v *validator, path string, n *node, known []string) {
	if !n.isObject() {
		return
	}
	for _, key := range slices.Sorted(slices.Values(n.keys)) {
		if !slices.Contains(known, key) {
			v.report(path+"."+key, "UNKNOWN_FIELD", "Remove this field. The fields allowed here are %s.", strings.Join(known, ", "))
		}
	}
}

// mustBeObject makes an object's rule report one issue for a value that is not an
// object, in place of one for each field. The root and the elements of lists use it.
func mustBeObject(r rule) rule {
	return rule{r.schema, func(v *validator, path string, n *node) {
		if !n.isObject() {
			v.report(path, "OBJECT_REQUIRED", "Give an object.")
			return
		}
		r.check(v, path, n)
	}}
}

// stringSet returns a rule for a list of strings in which none is repeated.
func stringSet(minItems, maxItems int, element rule) rule {
	return list(minItems, maxItems, element, "DUPLICATE_VALUE", func(path string, n *node) (string, *node) {
		return path, n
	})
}

// objectList returns a rule for a list of objects in which no id is repeated.
func objectList(minItems, maxItems int, fields ...field) rule {
	return list(minItems, maxItems, mustBeObject(object(fields...)), "DUPLICATE_ID", func(path string, n *node) (string, *node) {
		return path + ".id", n.get("id")
	})
}

// list returns a rule for a list. The function uniquePart picks out the string that
// must differ between elements, with its path. A repeat is reported with repeatCode.
func list(minItems, maxItems int, element rule, repeatCode string, uniquePart func(string, *node) (string, *node)) rule {
	s := schema.List(element.schema)
	s.MinItems = &minItems
	s.MaxItems = &maxItems
	s.UniqueItems = true
	return rule{s, func(v *validator, path string, n *node) {
		if !n.isList() || len(n.items) < minItems || len(n.items) > maxItems {
			v.report(path, "ARRAY_LENGTH_INVALID", "Give a list of %d to %d items.", minItems, maxItems)
		}
		seen := map[string]bool{}
		for i, item := range n.elements() {
			if v.full() {
				return
			}
			itemPath := elementPath(path, i)
			element.check(v, itemPath, item)
			keyPath, key := uniquePart(itemPath, item)
			if !key.isString() {
				continue
			}
			if seen[key.text] {
				v.report(keyPath, repeatCode, "An earlier item in the list has the same value. Change or remove one of them.")
			}
			seen[key.text] = true
		}
	}}
}
