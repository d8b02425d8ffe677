package evidence

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"errors"
	"fmt"
	"html/template"
	"io"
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
	"github.com/dungeonq/dungeonq/internal/world"
)

// A report stays small enough to open, whatever it is about.
const (
	maxEmbedded = 24 << 20
	maxEvents   = 20_000
	maxShown    = 50
)

var (
	//go:embed report.html
	reportTemplate embed.FS
	//go:embed static/report.js
	reportScript string
)

// A dossier is what a verifier saw that a report shows. Its methods do nothing on nil.
type dossier struct {
	Report
	Fault    *record.Refusal
	Command  string
	Contacts []*contact
	Requests []shownRequest
	Worlds   []shownWorld
	Timeline []record.Event
	Calls    []record.Call
	Abridged bool
	Data     reportData
	embedded int64
}

type shownRequest struct {
	record.Request
	Foreign jsontext.Value // a manifest in another implementation's format
}

type shownWorld struct {
	Decoy string
	State *world.State
}

// reportData is what the page's script checks.
type reportData struct {
	Kind   string         `json:"kind"`
	Files  []embeddedFile `json:"files"`
	Events []record.Event `json:"events"` // in place of a log that is too large to embed
	Story  string         `json:"story"`  // a digest of the page's own words
}

type embeddedFile struct {
	Name   string `json:"name"`
	Text   string `json:"text"`
	SHA256 string `json:"sha256"`
}

func (d *dossier) room(size int64) io.Writer {
	if d == nil || d.embedded+size > maxEmbedded {
		return io.Discard
	}
	return new(bytes.Buffer)
}

func (d *dossier) embed(name string, text []byte) {
	if d != nil {
		d.embedded += int64(len(text))
		d.Data.Files = append(d.Data.Files, embeddedFile{name, string(text), canon.Sum(text)})
	}
}

// first appends to a list that is shown, until that is long enough.
func first[T any](d *dossier, list *[]T, item T, limit int) {
	if len(*list) < limit {
		*list = append(*list, item)
	} else {
		d.Abridged = true
	}
}

func (d *dossier) event(e record.Event) {
	if d != nil {
		first(d, &d.Data.Events, e, maxEvents)
		first(d, &d.Timeline, e, 4*maxShown)
	}
}

func (d *dossier) call(body []byte) {
	var c record.Call
	if d != nil && (len(d.Calls) == maxShown || json.Unmarshal(body, &c) == nil) {
		first(d, &d.Calls, c, maxShown)
	}
}

func (d *dossier) world(decoy string, s *world.State) {
	if d != nil {
		first(d, &d.Worlds, shownWorld{decoy, s}, maxShown)
	}
}

func (d *dossier) tell(s *story) {
	if d == nil {
		return
	}
	for _, c := range s.contacts {
		first(d, &d.Contacts, c, maxShown)
	}
	for _, r := range s.shown() {
		first(d, &d.Requests, shownRequest{Request: r}, maxShown)
	}
}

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
	if d.Data.Kind = d.Kind; slices.ContainsFunc(d.Data.Files, func(f embeddedFile) bool { return f.Name == logFile || f.Name == GovernanceFile }) {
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
