package evidence

import (
	"bytes"
	"io"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/dungeonq/dungeonq/internal/canon"
	"github.com/dungeonq/dungeonq/internal/record"
	"github.com/dungeonq/dungeonq/internal/world"
)

// A report stays small enough to open, whatever it is about.
const (
	maxEmbedded = 24 << 20
	maxEvents   = 20_000
	maxShown    = 50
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
	Signed   bool // so that a key can vouch for it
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

// response shows what an assistant exported.
func (d *dossier) response(exported []byte, r record.Response) {
	if d == nil {
		return
	}
	d.embed(ExportedFile, exported)
	b := r.Receipt.Body
	d.Requests = append(d.Requests, shownRequest{Request: record.Request{
		ID: r.RequestID, Target: r.AssetID, State: r.State, Manifest: r.Draft, ManifestDigest: r.ManifestDigest,
		Approvals: b.Approvers, Checks: b.Checks, Findings: b.Findings,
	}})
	d.Signed = true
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
