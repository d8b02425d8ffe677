package canon

import (
	"slices"
	"strings"
	"testing"
)

func TestScreen(t *testing.T) {
	const (
		address    = "EXTERNAL_REFERENCE_FORBIDDEN"
		path       = "LOCAL_PATH_FORBIDDEN"
		credential = "CREDENTIAL_LIKE_VALUE_FORBIDDEN"
		markup     = "ACTIVE_CONTENT_FORBIDDEN"
		control    = "CONTROL_CHARACTER_FORBIDDEN"
	)
	run := strings.Repeat
	pem := func(kind string) string { return "-----BEGIN " + kind + "PRIVATE KEY-----" }
	for _, tt := range []struct{ codes, texts []string }{
		{nil, []string{
			"", "User profile: x", "metadata:x", "raw data: 5 rows", "data:\u00a0x", "data:\ufeffx", "file:", "1://x", "_a://x",
			"java\u017fcript:x", "a/b", " /etc", "~a", "C:/x", `CD:\x`, "1 < 2 > 0", "<b", "> <b", "\u0085\u2028",
			"AKIA" + run("A", 15), "AKIA" + run("A", 17), "xAKIA" + run("A", 16), "akia" + run("A", 16),
			"ghp_" + run("a", 29), "gho_" + run("a", 30), "sk-" + run("a", 23), "task-" + run("a", 24), pem("DSA "),
		}},
		{[]string{address}, []string{"see HTTPS://x", "a+b.c-1://", "éa://x", "FILE:x", "(Data:x", "data:\u0085"}},
		{[]string{path}, []string{"/", "~/x", `c:\x`}},
		{[]string{credential}, []string{
			"key AKIA" + run("A1", 8) + ".", "ghp_" + run("a", 30), "ghs_" + run("Z9", 20), "sk-" + run("a_-9", 6),
			pem(""), pem("RSA "), pem("EC "), pem("OPENSSH "),
		}},
		{[]string{markup}, []string{"<b>", "</B>", "a <b and c> d"}},
		{[]string{control}, []string{"\x00", "a\tb", "a\n/b", "\x1f", "\x7f"}},
		{[]string{address, markup}, []string{"JavaScript:x"}},
		{[]string{address, path, credential, markup, control}, []string{"/ <a\n> a://b " + pem("")}},
	} {
		for _, text := range tt.texts {
			if got := Screen(text); !slices.Equal(got, tt.codes) {
				t.Errorf("Screen(%q) = %v, want %v", text, got, tt.codes)
			}
		}
	}
}
