// Package export writes an installation's log, or one incident's part of it, as signed evidence.
// Package format describes the files, and package verify checks them.
package export

import (
	"bufio"
	"context"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"

	"github.com/dungeonq/dungeonq/internal/audit/format"
	"github.com/dungeonq/dungeonq/internal/audit/journal"
	"github.com/dungeonq/dungeonq/internal/audit/record"
	"github.com/dungeonq/dungeonq/internal/base/canon"
	"github.com/dungeonq/dungeonq/internal/base/database"
	"github.com/dungeonq/dungeonq/internal/detect/incident"
)

// A Request says what to export.
type Request struct {
	Checkpointer journal.Checkpointer
	Incident     string // empty for the whole log
	// Arguments includes the arguments of calls. They are left out by default, because an innocent agent may have put real data in them.
	Arguments bool
}

// A createFunc starts the export's next file. The file before it is then complete.
type createFunc func(name string) (io.Writer, error)

// An exporter is one export in progress.
type exporter struct {
	Request
	reader database.Reader
	create createFunc
	files  []format.IndexEntry // those written so far

	// These are gathered while the log is written.
	history *format.History
	worlds  map[string]*worldRange // by the world's id
	tally   format.Tally
}

// write signs a checkpoint, and then streams the entries that the checkpoint includes. Each entry
// is proven against the checkpoint and the index comes last, so an altered log never gets a signed index.
func (r Request) write(ctx context.Context, create createFunc) (format.Tally, error) {
	x := &exporter{
		Request: r, reader: r.Checkpointer.DB.Read(ctx), create: create,
		history: format.NewHistory(), worlds: map[string]*worldRange{},
	}
	installation, err := journal.Installed(x.reader)
	if err != nil {
		return format.Tally{}, fmt.Errorf("read the installation: %w", err)
	}
	if r.Incident != "" {
		if _, err := incident.Get(x.reader, r.Incident); err != nil {
			return format.Tally{}, fmt.Errorf("find the incident: %w", err)
		}
	}
	checkpoint, err := r.Checkpointer.Sign(ctx)
	if err != nil {
		return format.Tally{}, fmt.Errorf("sign a checkpoint: %w", err)
	}
	if err := x.writeFiles(installation, checkpoint); err != nil {
		return format.Tally{}, err
	}
	x.tally.CountHistory(x.history)
	return x.tally, nil
}

func (x *exporter) writeFiles(installation journal.Installation, checkpoint record.Checkpoint) error {
	if err := x.streamFile(format.LogFile, func(w *bufio.Writer) error { return x.writeLog(w, checkpoint) }); err != nil {
		return err
	}
	if err := x.writeFile(format.CheckpointFile, []byte(checkpoint.Note)); err != nil {
		return err
	}
	if err := x.writeFile(format.RequestsFile, canon.Indented(x.history.RequestRecords())); err != nil {
		return err
	}
	if err := x.writeWorlds(); err != nil {
		return err
	}
	return x.writeIndex(installation)
}

func (x *exporter) writeIndex(installation journal.Installation) error {
	key := x.Checkpointer.Key
	body := format.IndexBody{
		SchemaVersion:   format.ExportVersion,
		Profile:         installation.Profile,
		InstallationID:  installation.ID,
		IncidentID:      x.Incident,
		WithArguments:   x.Arguments,
		CreatedAt:       x.Checkpointer.DB.Now().UnixMilli(),
		VerificationKey: record.Publish(key.Public().(ed25519.PublicKey)),
		Files:           x.files,
	}
	signature, err := record.Sign(key, format.ExportVersion, body)
	if err != nil {
		return fmt.Errorf("sign the index: %w", err)
	}
	return x.writeFile(format.IndexFile, canon.Indented(format.Index{Body: body, Signature: signature}))
}

func (x *exporter) writeFile(name string, content []byte) error {
	return x.streamFile(name, func(w *bufio.Writer) error {
		_, err := w.Write(content)
		return err
	})
}

// streamFile creates a file, lets write fill it, and notes its size and hash for the index.
func (x *exporter) streamFile(name string, write func(*bufio.Writer) error) error {
	file, err := x.create(name)
	if err != nil {
		return fmt.Errorf("create %s: %w", name, err)
	}
	var size byteCounter
	sum := sha256.New()
	w := bufio.NewWriterSize(io.MultiWriter(file, sum, &size), 64<<10)
	if err := write(w); err != nil {
		return fmt.Errorf("write %s: %w", name, err)
	}
	if err := w.Flush(); err != nil {
		return fmt.Errorf("write %s: %w", name, err)
	}
	x.files = append(x.files, format.IndexEntry{Name: name, Bytes: int64(size), SHA256: hex.EncodeToString(sum.Sum(nil))})
	return nil
}

// A byteCounter counts the bytes that are written to it.
type byteCounter int64

func (c *byteCounter) Write(p []byte) (int, error) {
	*c += byteCounter(len(p))
	return len(p), nil
}
