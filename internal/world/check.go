package world

import (
	"bytes"
	"errors"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/dungeonq/dungeonq/internal/canon"
	"github.com/dungeonq/dungeonq/internal/record"
)

const (
	maxNesting = 10
	maxFlags   = 32
	maxProse   = 600
	idRule     = "1 to 64 letters, digits, _ or -, starting with a letter or digit"
)

func refuse(code, format string, args ...any) error {
	return record.Refuse(record.Invalid, code, format, args...)
}

func invalid(format string, args ...any) error { return refuse("WORLD_INVALID", format, args...) }

// within says where a refusal arose, keeping its code.
func within(where string, err error) error {
	if r, ok := errors.AsType[*record.Refusal](err); ok {
		return r.Saying("%s: %s", where, r.Message)
	}
	return err
}

// canonical returns the canonical form of untrusted JSON.
func canonical(what string, text []byte) (jsontext.Value, error) {
	if canon.Deeper(text, maxNesting) {
		return nil, invalid("The %s is nested more than %d deep; remove what the format does not list.", what, maxNesting)
	}
	raw, err := canon.Raw(text)
	if err != nil {
		return nil, invalid("The %s is not well-formed JSON (%s); correct it or get a fresh copy.", what, canon.Explain(err))
	}
	return raw, nil
}

// canonicalFile is canonical for text as people save it.
func canonicalFile(what string, file []byte) (jsontext.Value, error) {
	text, err := canon.Text(file)
	if err != nil {
		return nil, invalid("The %s is not UTF-8 or UTF-16; save it as UTF-8.", what)
	}
	return canonical(what, text)
}

// decode reads canonical JSON into the closed object v, naming the field at fault.
func decode(what string, raw jsontext.Value, v any) error {
	if raw.Kind() != '{' {
		return invalid("The %s must be a JSON object.", what)
	}
	switch err := canon.Decode(raw, v); {
	case errors.Is(err, canon.ErrNotExact):
		return invalid("The %s has no value at %s; give one.", what, difference(raw, canon.Bytes(v)))
	case err != nil:
		return invalid("In the %s, %s; correct or remove it.", what, canon.Explain(err))
	}
	return nil
}

// difference points to the first place in want that got does not match. Both are canonical.
func difference(got, want []byte) string {
	g := jsontext.NewDecoder(bytes.NewBuffer(got))
	w := jsontext.NewDecoder(bytes.NewBuffer(want))
	for {
		a, errGot := g.ReadToken()
		b, errWant := w.ReadToken()
		if errors.Join(errGot, errWant) != nil || a.Kind() != b.Kind() || a.String() != b.String() {
			return "/" + strings.TrimPrefix(string(w.StackPointer()), "/")
		}
	}
}

func isID(s string) bool {
	return len(s) >= 1 && len(s) <= 64 && s[0] != '_' && s[0] != '-' && !strings.ContainsFunc(s, func(r rune) bool {
		return r != '_' && r != '-' && (r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r))
	})
}

func isDigest(s string) bool { return len(s) == 64 && strings.Trim(s, "0123456789abcdef") == "" }

// isBlank uses JavaScript's white space, as the shared formats do.
func isBlank(s string) bool {
	return !strings.ContainsFunc(s, func(r rune) bool { return r == '\u0085' || r != '\ufeff' && !unicode.IsSpace(r) })
}

// A checker runs a list of rules and keeps the first refusal.
type checker struct{ err error }

func (c *checker) need(ok bool, code, format string, args ...any) {
	if !ok && c.err == nil {
		c.err = refuse(code, format, args...)
	}
}

func (c *checker) shape(ok bool, format string, args ...any) {
	c.need(ok, "WORLD_INVALID", format, args...)
}

func (c *checker) id(field, s string) { c.shape(isID(s), "%s must be %s.", field, idRule) }

func (c *checker) number(field string, n, low, high int) {
	c.shape(low <= n && n <= high, "%s must be a whole number from %d to %d.", field, low, high)
}

func (c *checker) count(field string, n, low, high int) {
	c.shape(low <= n && n <= high, "%s must have %d to %d entries, not %d.", field, low, high, n)
}

func (c *checker) text(field, s string, limit int) {
	c.shape(!isBlank(s) && canon.Units(s) <= limit, "%s must be 1 to %d characters, not all blank.", field, limit)
	if c.err == nil {
		codes := canon.Screen(s)
		c.shape(len(codes) == 0, "%s must be plain prose; remove what is refused as %s.", field, strings.Join(codes, ", "))
	}
}

// ids checks a list of distinct ids.
func (c *checker) ids(field string, list []string, limit int) {
	c.count(field, len(list), 0, limit)
	seen := map[string]bool{}
	for _, id := range list {
		c.shape(isID(id), "Each of %s must be %s.", field, idRule)
		c.shape(!seen[id], "%s repeats %s; list it once.", field, id)
		seen[id] = true
	}
}
