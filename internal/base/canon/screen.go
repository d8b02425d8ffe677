package canon

import (
	"regexp"
	"slices"
	"strings"
)

// The pack formats define white space as JavaScript does, and ignore case only in ASCII.
// Go's \S and (?i) differ from that, so the patterns spell both out.
const (
	nonSpace = `[^\t-\r \x{a0}\x{1680}\x{2000}-\x{200a}\x{2028}\x{2029}\x{202f}\x{205f}\x{3000}\x{feff}]`
	script   = `\b[jJ][aA][vV][aA][sS][cC][rR][iI][pP][tT]:` + nonSpace
)

// screens are tried in order. Each pattern runs only on text that holds one of
// its marks, so ordinary prose is passed without running any of them.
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

// Screen returns a refusal code for each forbidden thing in a pack's text. Those are
// addresses, paths, credentials, markup and control characters.
func Screen(text string) []string {
	var codes []string
	for _, s := range screens {
		hasMark := slices.ContainsFunc(s.marks, func(mark string) bool { return strings.Contains(text, mark) })
		if hasMark && s.pattern.MatchString(text) {
			codes = append(codes, s.code)
		}
	}
	if strings.ContainsFunc(text, func(r rune) bool { return r < 0x20 || r == 0x7f }) {
		codes = append(codes, "CONTROL_CHARACTER_FORBIDDEN")
	}
	return codes
}
