package export

import (
	"bufio"
	"fmt"
	"strconv"

	"github.com/go-json-experiment/json"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/dungeonq/dungeonq/internal/audit/format"
	"github.com/dungeonq/dungeonq/internal/audit/journal"
	"github.com/dungeonq/dungeonq/internal/audit/record"
	"github.com/dungeonq/dungeonq/internal/base/canon"
)

// writeLog writes one [format.LogLine] for each exported entry, and one for each subtree of entries that is left out.
func (x *exporter) writeLog(w *bufio.Writer, checkpoint record.Checkpoint) error {
	return journal.Walk{
		Scope:   x.Incident,
		Private: x.Arguments,
		Omitted: func(hash tlog.Hash, n int64) error {
			_, err := fmt.Fprintf(w, "{\"omitted\":%d,\"hash\":%q}\n", n, hash)
			return err
		},
		Entry: func(entry journal.Entry) error {
			if _, err := w.Write(appendLine(w.AvailableBuffer(), entry)); err != nil {
				return err
			}
			return x.gather(entry)
		},
	}.Over(x.reader, checkpoint)
}

// appendLine encodes an entry by hand, because a log can hold millions. The stream and
// the scope need no escaping, since they are our own ids, and the body is JSON already.
func appendLine(line []byte, entry journal.Entry) []byte {
	line = append(line, `{"position":`...)
	line = strconv.AppendInt(line, entry.Position, 10)
	for _, part := range [...]string{`,"stream":"`, string(entry.Stream), `","scope":"`, entry.Scope, `","body":`, entry.Body} {
		line = append(line, part...)
	}
	if salt, arguments := record.SplitArguments(entry.Private); salt != "" {
		line = fmt.Appendf(line, `,"salt":%q,"arguments":%s`, salt, canon.JSON(arguments))
	}
	return append(line, "}\n"...)
}

// gather learns from an entry what the export's other files must hold.
func (x *exporter) gather(entry journal.Entry) error {
	x.tally.CountEntry(entry.Stream)
	switch entry.Stream {
	case record.EventStream:
		var event record.EventBody
		if err := json.Unmarshal([]byte(entry.Body), &event); err != nil {
			return fmt.Errorf("decode entry %d: %w", entry.Position, err)
		}
		return x.history.Add(event)
	case record.WorldStream:
		var step format.WorldStep
		if err := json.Unmarshal([]byte(entry.Body), &step); err != nil {
			return fmt.Errorf("decode entry %d: %w", entry.Position, err)
		}
		x.includeStep(step, entry.Scope)
	default:
	}
	return nil
}
