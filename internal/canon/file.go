package canon

import (
	"bytes"
	"slices"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"errors"
	"strings"
)

// Text returns a saved file as UTF-8, following its byte-order mark if it has
// one. A legacy code page or a damaged character is refused, not guessed at.
func Text(file []byte) ([]byte, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), file)
	if err != nil || !utf8.Valid(file) && bytes.ContainsRune(text, utf8.RuneError) {
		return nil, errors.New("the file is not UTF-8 or UTF-16; save it as UTF-8")
	}
	return text, nil
}

// Line returns the one line of a file that holds a secret, without the blank lines that editors add.
func Line(file []byte) (string, error) {
	text, err := Text(file)
	lines := slices.DeleteFunc(strings.FieldsFunc(string(text), func(r rune) bool { return r == '\r' || r == '\n' }),
		func(line string) bool { return strings.TrimSpace(line) == "" })
	if len(lines) > 1 {
		return "", errors.New("it has several lines; leave only the secret in it")
	}
	return strings.Join(lines, ""), err
}
