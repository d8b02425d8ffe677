package world

import (
	"bytes"
	"errors"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/dungeonq/dungeonq/internal/base/canon"
	"github.com/dungeonq/dungeonq/internal/base/refusal"
	"github.com/dungeonq/dungeonq/internal/base/text"
)

const (
	maxNesting = 10
	maxFlags   = 32
	maxProse   = 600
	idRule     = "1 to 64 letters, digits, _ or -, starting with a letter or digit"
)

func refuse(code, format string, args ...any) error {
	return refusal.New(refusal.Invalid, code, format, args...)
}

func invalid(format string, args ...any) error { return refuse("WORLD_INVALID", format, args...) }

// errorAt puts the place of a refusal before its message, and keeps its code.
func errorAt(where string, err error) error {
	if r, ok := errors.AsType[*refusal.Error](err); ok {
		return r.Withf("%s: %s", where, r.Message)
	}
	return err
}

// canonicalJSON returns the canonical form of untrusted JSON. Its refusals call the input what.
func canonicalJSON(what string, text []byte) (jsontext.Value, error) {
	if canon.Deeper(text, maxNesting) {
		return nil, invalid("The %s is nested more than %d deep; remove what the format does not list.", what, maxNesting)
	}
	raw, err := canon.Raw(text)
	if err != nil {
		return nil, invalid("The %s is not well-formed JSON (%s); correct it or get a fresh copy.", what, canon.Explain(err))
	}
	return raw, nil
}

// canonicalFile is canonicalJSON for a saved file, which may be UTF-16 or begin with a byte order mark.
func canonicalFile(what string, file []byte) (jsontext.Value, error) {
	decoded, err := text.DecodeFile(file)
	if err != nil {
		return nil, invalid("The %s is not UTF-8 or UTF-16; save it as UTF-8.", what)
	}
	return canonicalJSON(what, decoded)
}

// decode reads canonical JSON into the struct v. It refuses a missing or unknown field, and names it.
func decode(what string, raw jsontext.Value, v any) error {
	if raw.Kind() != '{' {
		return invalid("The %s must be a JSON object.", what)
	}
	switch err := canon.Decode(raw, v); {
	case errors.Is(err, canon.ErrNotExact):
		return invalid("The %s has no value at %s; give one.", what, firstDifference(raw, canon.Bytes(v)))
	case err != nil:
		return invalid("In the %s, %s; correct or remove it.", what, canon.Explain(err))
	}
	return nil
}

// firstDifference returns a JSON pointer to the first place in want that got does not match. Both must be canonical.
func firstDifference(got, want []byte) string {
	gotTokens := jsontext.NewDecoder(bytes.NewBuffer(got))
	wantTokens := jsontext.NewDecoder(bytes.NewBuffer(want))
	for {
		a, errGot := gotTokens.ReadToken()
		b, errWant := wantTokens.ReadToken()
		if errGot != nil || errWant != nil || a.Kind() != b.Kind() || a.String() != b.String() {
			return "/" + strings.TrimPrefix(string(wantTokens.StackPointer()), "/")
		}
	}
}

// isID reports whether s follows idRule.
func isID(s string) bool {
	const alphabet = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"
	if len(s) < 1 || len(s) > 64 || s[0] == '_' || s[0] == '-' {
		return false
	}
	return strings.Trim(s, alphabet) == ""
}

func isDigest(s string) bool { return len(s) == 64 && strings.Trim(s, "0123456789abcdef") == "" }

// isBlank reports whether s is all white space. It uses JavaScript's definition, to accept the same packs as the JavaScript DungeonQ.
func isBlank(s string) bool {
	return !strings.ContainsFunc(s, func(r rune) bool { return r == '\u0085' || r != '\ufeff' && !unicode.IsSpace(r) })
}

// A checker applies a list of rules and remembers the first that fails, so that its user checks err only once.
type checker struct{ err error }

func (c *checker) requireWithCode(ok bool, code, format string, args ...any) {
	if !ok && c.err == nil {
		c.err = refuse(code, format, args...)
	}
}

// require fails with WORLD_INVALID unless ok.
func (c *checker) require(ok bool, format string, args ...any) {
	c.requireWithCode(ok, "WORLD_INVALID", format, args...)
}

func (c *checker) id(field, s string) { c.require(isID(s), "%s must be %s.", field, idRule) }

func (c *checker) number(field string, n, low, high int) {
	c.require(low <= n && n <= high, "%s must be a whole number from %d to %d.", field, low, high)
}

func (c *checker) count(field string, n, low, high int) {
	c.require(low <= n && n <= high, "%s must have %d to %d entries, not %d.", field, low, high, n)
}

// text checks prose that the Actor will read. The limit is in UTF-16 code units.
func (c *checker) text(field, s string, limit int) {
	c.require(!isBlank(s) && text.UTF16Len(s) <= limit, "%s must be 1 to %d characters, not all blank.", field, limit)
	if c.err == nil {
		codes := canon.Screen(s)
		c.require(len(codes) == 0, "%s must be plain prose; remove what is refused as %s.", field, strings.Join(codes, ", "))
	}
}

// ids checks a list of distinct ids.
func (c *checker) ids(field string, list []string, limit int) {
	c.count(field, len(list), 0, limit)
	seen := map[string]bool{}
	for _, id := range list {
		c.require(isID(id), "Each of %s must be %s.", field, idRule)
		c.require(!seen[id], "%s repeats %s; list it once.", field, id)
		seen[id] = true
	}
}
