package desk

import (
	"cmp"
	"io"
	"log/slog"
	"mime"
	"net/http"

	"github.com/dungeonq/dungeonq/internal/canon"
	"github.com/dungeonq/dungeonq/internal/evidence"
	"github.com/dungeonq/dungeonq/internal/incident"
	"github.com/dungeonq/dungeonq/internal/journal"
	"github.com/dungeonq/dungeonq/internal/record"
)

// A download is a reply that is streamed as a file.
type download struct {
	name, contentType string
	write             func(io.Writer) error
}

func (f download) send(c *call) {
	c.takeTime()
	h := c.w.Header()
	h.Set("Content-Type", f.contentType)
	h.Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": f.name}))
	h.Set("Cache-Control", "no-store")
	if err := f.write(c.w); err != nil {
		slog.Error("download", "file", f.name, "error", err)
		panic(http.ErrAbortHandler) // so that a part cannot pass for the whole
	}
}

// selection reads ?incidentId= and ?arguments=true.
func (d *Desk) selection(c *call) (evidence.Export, string, error) {
	query := c.URL.Query()
	e := evidence.Export{Notary: d.Notary, Incident: canon.Clip(query.Get("incidentId"), 200), Arguments: query.Get("arguments") == "true"}
	var err error
	if query.Has("incidentId") {
		_, err = incident.Get(c.read, e.Incident)
	}
	return e, cmp.Or(e.Incident, "dungeonq"), err
}

func (d *Desk) export(c *call) (download, error) {
	e, name, err := d.selection(c)
	return download{name + "-evidence.zip", "application/zip", func(w io.Writer) error { return e.ToZip(c.ctx(), w) }}, err
}

func (d *Desk) callsCSV(c *call) (download, error) {
	e, name, err := d.selection(c)
	return download{name + "-calls.csv", "text/csv; charset=utf-8", func(w io.Writer) error {
		return incident.WriteCSV(w, c.read, e.Incident, e.Arguments)
	}}, err
}

type eventList struct {
	Events []record.Event `json:"events"`
	more
}

func (*Desk) journal(c *call) (eventList, error) {
	all, err := journal.Search(c.read, c.URL.Query().Get("q"), c.page())
	return eventList{all, after(c, all, func(e record.Event) int64 { return e.Body.Sequence })}, err
}
