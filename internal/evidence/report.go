package evidence

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"errors"
	"fmt"
	"html/template"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/net/html"

	"github.com/dungeonq/dungeonq/internal/canon"
	"github.com/dungeonq/dungeonq/internal/page"
	"github.com/dungeonq/dungeonq/internal/record"
	"github.com/dungeonq/dungeonq/internal/web"
)

var (
	//go:embed report.html
	reportTemplate embed.FS
	//go:embed static/report.js
	reportScript string
)

// Render returns one self-contained page about the evidence at path. If that
// does not verify, the page says only so, and the error comes with it.
func Render(path string) (content []byte, fault error) {
	d := &dossier{Command: "dungeonq verify " + canon.ShellWord(filepath.Base(path))}
	if d.Report, fault = verify(source{path: path, kept: d}); errors.Is(fault, ErrUnreadable) {
		return nil, fault
	} else if fault != nil {
		d = &dossier{Command: d.Command, Fault: web.Public(fault)}
	} else if len(d.Data.Files) == 0 {
		return nil, errNoReport.Saying("there is no report for evidence of the kind %s; run verify on it.", d.Kind)
	}
	d.Data.Kind = d.Kind
	if slices.ContainsFunc(d.Data.Files, func(f embeddedFile) bool { return f.Name == logFile || f.Name == GovernanceFile }) {
		d.Data.Events = nil
	}
	var story, whole bytes.Buffer
	t := template.Must(page.Templates().ParseFS(reportTemplate, "report.html"))
	if err := t.ExecuteTemplate(&story, "story", d); err != nil {
		return nil, err
	}
	d.Data.Story = canon.Sum([]byte(wordsOf(story.String())))
	data, err := json.Marshal(d.Data, jsontext.EscapeForHTML(true))
	if err != nil {
		return nil, err
	}
	//nolint:gosec // our own files, a template's output, and JSON in which < is escaped
	err = t.ExecuteTemplate(&whole, "report", struct {
		Policy       string
		Style        template.CSS
		Script, Data template.JS
		Story        template.HTML
	}{
		fmt.Sprintf("default-src 'none'; img-src data:; style-src %s; script-src %s", inline(page.Style), inline(reportScript)),
		template.CSS(page.Style), template.JS(reportScript), template.JS(data), template.HTML(story.String()),
	})
	if err != nil {
		return nil, err
	}
	return whole.Bytes(), fault
}

var errNoReport = record.Refuse(record.Invalid, "REPORT_UNAVAILABLE", "There is no report for this kind of evidence.")

func inline(source string) string {
	sum := sha256.Sum256([]byte(source))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}

// wordsOf is the textContent of markup, without its ASCII white space.
func wordsOf(markup string) string {
	var text strings.Builder
	for tokens := html.NewTokenizer(strings.NewReader(markup)); ; {
		switch tokens.Next() {
		case html.ErrorToken:
			return strings.Map(func(r rune) rune {
				if r <= unicode.MaxASCII && unicode.IsSpace(r) {
					return -1
				}
				return r
			}, text.String())
		case html.TextToken:
			text.Write(tokens.Text())
		case html.StartTagToken:
			tokens.NextIsNotRawText() // a title in SVG is ordinary markup
		default:
		}
	}
}

// IsReport reports whether a file is one that [Render] made.
func IsReport(file []byte) bool {
	return bytes.Contains(file, []byte("<title>DungeonQ evidence</title>"))
}
