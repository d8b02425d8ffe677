package evidence

import (
	"bufio"
	"cmp"
	"context"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/dungeonq/dungeonq/internal/canon"
	"github.com/dungeonq/dungeonq/internal/decoy"
	"github.com/dungeonq/dungeonq/internal/incident"
	"github.com/dungeonq/dungeonq/internal/journal"
	"github.com/dungeonq/dungeonq/internal/record"
	"github.com/dungeonq/dungeonq/internal/store"
)

// An Export is a request for signed evidence.
type Export struct {
	Notary    journal.Notary
	Incident  string // empty for everything
	Arguments bool   // an innocent agent may have put real data in them
}

// A Sink receives an export's files, one after another.
type Sink func(name string) (io.Writer, error)

// Tally counts what an export holds.
type Tally struct {
	Incidents     int   `json:"incidents"`
	Alerted       int   `json:"alerted"` // incidents whose first alert a channel took
	Calls         int64 `json:"calls"`
	WorldEvents   int64 `json:"worldEvents"`
	JournalEvents int64 `json:"journalEvents"`
	Requests      int   `json:"requests"`
	Receipts      int   `json:"receipts"`
}

type exporter struct {
	Export
	r     store.Reader
	sink  Sink
	files []listed
	story *story
	spans map[string]*span // by world
	tally Tally
}

// A span is the revisions of a world that the exported entries cover.
type span struct {
	decoy    string // its name or id
	from, to int
}

// Write signs a checkpoint, and then streams what it covers. It proves each
// entry as it goes, so it signs no index over a log that was altered.
func (e Export) Write(ctx context.Context, sink Sink) (Tally, error) {
	x := &exporter{Export: e, r: e.Notary.DB.Read(ctx), sink: sink, story: newStory(), spans: map[string]*span{}}
	installation, err := journal.Installed(x.r)
	if err == nil && e.Incident != "" {
		_, err = incident.Get(x.r, e.Incident)
	}
	if err != nil {
		return Tally{}, err
	}
	c, err := e.Notary.Sign(ctx)
	if err != nil {
		return Tally{}, err
	}
	if err := x.stream(logFile, func(w *bufio.Writer) error { return x.log(w, c) }); err != nil {
		return Tally{}, err
	}
	if err := cmp.Or(x.file(checkpointFile, []byte(c.Note)),
		x.file(requestsFile, canon.Indented(x.story.shown())), x.worlds()); err != nil {
		return Tally{}, err
	}
	i := index{Body: Contents{
		SchemaVersion: exportVersion, Profile: installation.Profile,
		InstallationID: installation.ID, IncidentID: e.Incident, WithArguments: e.Arguments,
		CreatedAt:       e.Notary.DB.Now().UnixMilli(),
		VerificationKey: record.Publish(e.Notary.Key.Public().(ed25519.PublicKey)), Files: x.files,
	}}
	if i.Signature, err = record.Sign(e.Notary.Key, exportVersion, i.Body); err != nil {
		return Tally{}, err
	}
	return x.tally.of(x.story), x.file(indexFile, canon.Indented(i))
}

func (t *Tally) count(stream journal.Stream) {
	switch stream {
	case journal.Events:
		t.JournalEvents++
	case journal.Worlds:
		t.WorldEvents++
	case journal.Calls:
		t.Calls++
	default:
	}
}

func (t Tally) of(s *story) Tally {
	t.Incidents, t.Requests = len(s.contacts), len(s.requests)
	for _, c := range s.contacts {
		if slices.ContainsFunc(c.Alerts, func(d record.NotificationDetails) bool { return d.State != "FAILED" }) {
			t.Alerted++
		}
	}
	for _, p := range s.requests {
		if p.stage == completed {
			t.Receipts++
		}
	}
	return t
}

func (x *exporter) file(name string, content []byte) error {
	return x.stream(name, func(w *bufio.Writer) error {
		_, err := w.Write(content)
		return err
	})
}

type counter int64

func (c *counter) Write(p []byte) (int, error) {
	*c += counter(len(p))
	return len(p), nil
}

func (x *exporter) stream(name string, write func(*bufio.Writer) error) error {
	out, err := x.sink(name)
	if err != nil {
		return err
	}
	sum, size := sha256.New(), new(counter)
	w := bufio.NewWriterSize(io.MultiWriter(out, sum, size), 64<<10)
	err = cmp.Or(write(w), w.Flush())
	x.files = append(x.files, listed{name, int64(*size), hex.EncodeToString(sum.Sum(nil))})
	return err
}

func (x *exporter) log(w *bufio.Writer, c record.Checkpoint) error {
	return journal.Walk{
		Scope: x.Incident, Private: x.Arguments,
		Omitted: func(hash tlog.Hash, n int64) error {
			_, err := fmt.Fprintf(w, "{\"omitted\":%d,\"hash\":%q}\n", n, hash)
			return err
		},
		Entry: func(e journal.Entry) error {
			// Streams and scopes are our own ids, and bodies are JSON already.
			b := strconv.AppendInt(append(w.AvailableBuffer(), `{"position":`...), e.Position, 10)
			for _, part := range [...]string{`,"stream":"`, string(e.Stream), `","scope":"`, e.Scope, `","body":`, e.Body} {
				b = append(b, part...)
			}
			if salt, arguments := record.SplitArguments(e.Private); salt != "" {
				b = fmt.Appendf(b, `,"salt":%q,"arguments":%s`, salt, canon.JSON(arguments))
			}
			_, err := w.Write(append(b, "}\n"...))
			return cmp.Or(err, x.note(e))
		},
	}.Over(x.r, c)
}

// note learns from an entry what the other files must hold.
func (x *exporter) note(e journal.Entry) error {
	x.tally.count(e.Stream)
	switch e.Stream {
	case journal.Events:
		var body record.EventBody
		return cmp.Or(json.Unmarshal([]byte(e.Body), &body), x.story.add(body))
	case journal.Worlds:
		var step stepOf
		err := json.Unmarshal([]byte(e.Body), &step)
		x.spans[step.WorldID] = cmp.Or(x.spans[step.WorldID], &span{decoy: e.Scope, from: step.Sequence - 1})
		x.spans[step.WorldID].to = step.Sequence
		return err
	default:
		return nil
	}
}

// stepOf is where a world event belongs.
type stepOf struct {
	WorldID  string `json:"worldId"`
	Sequence int    `json:"sequence"`
}

func (x *exporter) worlds() error {
	// A contact may take no step. A muted source takes steps with no contact, under its decoy's id.
	for _, c := range x.story.contacts {
		if c.WorldID != "" {
			x.spans[c.WorldID] = cmp.Or(x.spans[c.WorldID], &span{from: c.Revision, to: c.Revision})
			x.spans[c.WorldID].decoy = c.Decoy
		}
	}
	for _, id := range slices.Sorted(maps.Keys(x.spans)) {
		covered := x.spans[id]
		d, err := decoy.Get(x.r, covered.decoy)
		if err != nil {
			return err
		}
		d.Revision = covered.to
		bundle, errBundle := d.Bundle(x.r)
		from, errFrom := d.At(x.r, covered.from)
		if err := cmp.Or(errBundle, errFrom); err != nil || len(bundle.Events) != covered.to {
			return cmp.Or(err, error(journal.ErrAltered))
		}
		text := canon.JSON(bundle)
		if covered.from > 0 {
			text = canon.JSON(excerpt{excerptVersion, bundle.Pack, from.Snapshot(), bundle.Events[covered.from:], bundle.FinalDigest})
		}
		if err := x.file(worldFile(id), text); err != nil {
			return err
		}
	}
	return nil
}
