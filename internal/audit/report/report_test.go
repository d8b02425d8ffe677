package report

import (
	"errors"
	"html"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/dungeonq/dungeonq/internal/audit/format"
	"github.com/dungeonq/dungeonq/internal/audit/verify"
	"github.com/dungeonq/dungeonq/internal/base/canon"
)

// anyPath returns a kind that accepts every path, and lets fill say what the evidence holds.
func anyPath(fault error, fill func(*verify.Contents)) verify.Kind {
	return verify.Kind{
		Name:    "sample",
		Matches: func(verify.Source) bool { return true },
		Verify: func(s verify.Source) (verify.Result, error) {
			fill(s.Contents)
			return verify.Result{Checked: []string{"It adds up."}}, fault
		},
	}
}

func between(t *testing.T, page, start, end string) string {
	t.Helper()
	_, rest, hasStart := strings.Cut(page, start)
	inside, _, hasEnd := strings.Cut(rest, end)
	if !hasStart || !hasEnd {
		t.Fatalf("the page has nothing between %s and %s", start, end)
	}
	return inside
}

func TestAPageEmbedsItsEvidenceAsPlainText(t *testing.T) {
	const markup = "</script><b>bold</b>"
	content, err := Render(t.TempDir(), anyPath(nil, func(c *verify.Contents) {
		c.Embed("a.json", []byte(markup))
		c.AddContacts([]*format.Contact{{Incident: markup}})
		c.SetSection(verify.Section{Template: `{{define "section"}}<p>Section: {{text .}}</p>{{end}}`, Data: markup})
	}))
	if err != nil {
		t.Fatal(err)
	}
	page := string(content)
	if !format.IsReport(content) || strings.Contains(page, "<b>bold") {
		t.Error("the page is not recognised as a report, or holds the evidence's markup unescaped")
	}
	for _, want := range []string{"<li>It adds up.</li>", "<p>Section: &lt;/script&gt;", "this kind of evidence is unsigned"} {
		if !strings.Contains(page, want) {
			t.Errorf("the page lacks %q", want)
		}
	}

	var data scriptData
	if err := json.Unmarshal([]byte(between(t, page, `type="application/json">`, "</script>")), &data); err != nil {
		t.Fatal(err)
	}
	want := verify.File{Name: "a.json", Text: markup, SHA256: canon.Sum([]byte(markup))}
	if data.Kind != "sample" || data.Files[0] != want {
		t.Errorf("the script gets %+v", data)
	}
	shown := between(t, page, `<div id="story" class="stack">`, "</main>")
	if data.TextDigest != canon.Sum([]byte(textWithoutSpace(shown))) {
		t.Error("the digest is not that of the page's text")
	}
	policy := html.UnescapeString(between(t, page, `Content-Security-Policy" content="`, `"`))
	for _, inline := range []string{between(t, page, `<script type="module">`, "</script>"), between(t, page, "<style>", "</style>")} {
		if !strings.Contains(policy, hashSource(inline)) {
			t.Errorf("the policy %q would block %.40q", policy, inline)
		}
	}
}

func TestAPageAboutInvalidEvidenceShowsOnlyTheFault(t *testing.T) {
	content, err := Render(t.TempDir(), anyPath(format.ErrDigest, func(c *verify.Contents) { c.Embed("a.json", []byte("unverified")) }))
	page := string(content)
	if !errors.Is(err, format.ErrDigest) || !strings.Contains(page, "(EVIDENCE_DIGEST_MISMATCH)") || strings.Contains(page, "unverified") {
		t.Errorf("got %v, with %s", err, between(t, page, "<main>", "</main>"))
	}
}

func TestWhenThereIsNoPage(t *testing.T) {
	if content, err := Render(filepath.Join(t.TempDir(), "absent")); content != nil || !errors.Is(err, verify.ErrUnreadable) {
		t.Errorf("for a missing path, got %d bytes and %v", len(content), err)
	}
	if content, err := Render(t.TempDir(), anyPath(nil, func(*verify.Contents) {})); content != nil || !errors.Is(err, errNoReport) {
		t.Errorf("for evidence that embeds nothing, got %d bytes and %v", len(content), err)
	}
}

func TestTextWithoutSpace(t *testing.T) {
	got := textWithoutSpace("<p title=\"x\">a &amp;\n b\u00a0</p><svg><title>&lt;c&gt;<b>d</b></title></svg>")
	if want := "a&b\u00a0<c>d"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
