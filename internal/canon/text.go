package canon

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// Text returns a saved file as UTF-8, following its byte-order mark if it has
// one. A damaged character is refused, never replaced.
func Text(file []byte) ([]byte, error) {
	text, intact := bytes.TrimPrefix(file, []byte("\ufeff")), true
	switch {
	case bytes.HasPrefix(file, []byte{0xff, 0xfe}):
		text, intact = fromUTF16(file[2:], binary.LittleEndian)
	case bytes.HasPrefix(file, []byte{0xfe, 0xff}):
		text, intact = fromUTF16(file[2:], binary.BigEndian)
	}
	if !intact || !utf8.Valid(text) {
		return nil, errors.New("the file is not UTF-8 or UTF-16; save it as UTF-8")
	}
	return text, nil
}

func fromUTF16(b []byte, order binary.ByteOrder) (text []byte, intact bool) {
	units := make([]uint16, len(b)/2)
	for i := range units {
		units[i] = order.Uint16(b[2*i:])
	}
	runes := utf16.Decode(units)
	return []byte(string(runes)), len(b)%2 == 0 && slices.Equal(utf16.Encode(runes), units)
}

// Units returns the length of s in UTF-16 code units, as the shared formats count it.
func Units(s string) int {
	n := 0
	for _, r := range s {
		n += utf16.RuneLen(r)
	}
	return n
}

// Clip returns at most limit bytes of s as valid UTF-8 without NUL, which
// every database and encoding accepts.
func Clip(s string, limit int) string {
	s = strings.ReplaceAll(strings.ToValidUTF8(s[:min(len(s), limit+utf8.UTFMax)], "\uFFFD"), "\x00", "\uFFFD")
	if len(s) <= limit {
		return s
	}
	for limit > 0 && !utf8.RuneStart(s[limit]) {
		limit--
	}
	return s[:limit]
}

// Printable spells out line breaks, terminal escapes and direction overrides,
// so that s shows as one line of exactly what it holds.
func Printable(s string) string {
	var b strings.Builder
	for _, r := range s {
		if unicode.IsGraphic(r) {
			b.WriteRune(r)
		} else {
			fmt.Fprintf(&b, `\u%04x`, r)
		}
	}
	return b.String()
}

// The shared formats use JavaScript's white space and fold only ASCII case,
// so both are spelled out rather than left to \S and (?i).
const (
	nonSpace = `[^\t-\r \x{a0}\x{1680}\x{2000}-\x{200a}\x{2028}\x{2029}\x{202f}\x{205f}\x{3000}\x{feff}]`
	script   = `\b[jJ][aA][vV][aA][sS][cC][rR][iI][pP][tT]:` + nonSpace
)

// screens are tried in order. Each pattern runs only on text that holds one of
// its marks, which keeps ordinary prose off the regexp engine.
var screens = []struct {
	code    string
	marks   []string
	pattern *regexp.Regexp
}{
	{"EXTERNAL_REFERENCE_FORBIDDEN", []string{":"}, regexp.MustCompile(
		`\b[a-zA-Z][a-zA-Z0-9+.-]*://|\b(?:[fF][iI][lL][eE]|[dD][aA][tT][aA]):` + nonSpace + `|` + script)},
	{"LOCAL_PATH_FORBIDDEN", []string{"/", `\`}, regexp.MustCompile(`^(?:/|~/|[a-zA-Z]:\\)`)},
	{"CREDENTIAL_LIKE_VALUE_FORBIDDEN", []string{"AKIA", "ghp_", "ghs_", "sk-", "-----"}, regexp.MustCompile(
		`\b(?:AKIA[A-Z0-9]{16}|gh[ps]_[A-Za-z0-9]{30,}|sk-[A-Za-z0-9_-]{24,})\b|-----BEGIN (?:RSA |EC |OPENSSH )?PRIVATE KEY-----`)},
	{"ACTIVE_CONTENT_FORBIDDEN", []string{"<", ":"}, regexp.MustCompile(`</?[a-zA-Z][^>]*>|` + script)},
}

// Screen returns the code of each thing that a pack's text may not hold:
// addresses, paths, credentials, markup and control characters.
func Screen(text string) []string {
	var codes []string
	for _, s := range screens {
		for _, mark := range s.marks {
			if strings.Contains(text, mark) {
				if s.pattern.MatchString(text) {
					codes = append(codes, s.code)
				}
				break
			}
		}
	}
	if strings.ContainsFunc(text, func(r rune) bool { return r < 0x20 || r == 0x7f }) {
		codes = append(codes, "CONTROL_CHARACTER_FORBIDDEN")
	}
	return codes
}

var plainWord = regexp.MustCompile(`^[A-Za-z0-9_@%+=:,./-]+$`)

// ShellWord quotes s, if it needs it, for a command that a person will paste.
func ShellWord(s string) string {
	if plainWord.MatchString(s) {
		return s
	}
	return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
}

// Line returns the one line of a file that holds a secret, without the line ends that editors add.
func Line(file []byte) (string, error) {
	text, err := Text(file)
	line := strings.Trim(string(text), "\r\n")
	if strings.ContainsAny(line, "\r\n") {
		return "", errors.New("it has several lines; leave only the secret in it")
	}
	return line, err
}
