package incident

import (
	"cmp"
	"encoding/csv"
	"io"
	"regexp"
	"strings"
	"time"

	"github.com/dungeonq/dungeonq/internal/canon"
	"github.com/dungeonq/dungeonq/internal/journal"
	"github.com/dungeonq/dungeonq/internal/store"
)

// formula finds where a spreadsheet would start one. Some split cells at semicolons.
var formula = regexp.MustCompile(`(^|;)([\s\p{Z}"]*[=+\-@＝＋－＠])`)

func cell(text string) string {
	if text = canon.Printable(text); strings.ContainsAny(text, "=+-@＝＋－＠") {
		return formula.ReplaceAllString(text, "$1'$2")
	}
	return text
}

// WriteCSV writes an incident's calls, or all calls, so that a spreadsheet shows every cell as text.
func WriteCSV(w io.Writer, r store.Reader, incident string, arguments bool) error {
	header := []string{"time", "incident", "decoy", "source", "peer", "via", "client", "tool", "outcome", "argumentsDigest"}
	if arguments {
		header = append(header, "arguments")
	}
	if _, err := io.WriteString(w, "\uFEFF"); err != nil { // or Excel takes it for the local code page
		return err
	}
	out := csv.NewWriter(w)
	if err := cmp.Or(out.Write(header), journal.EachCall(r, incident, func(e journal.Entry) error {
		c, err := ReadCall(e)
		return cmp.Or(err, out.Write([]string{
			time.UnixMilli(c.At).UTC().Format("2006-01-02T15:04:05.000Z"), c.Incident, cell(c.Decoy), cell(c.Source), c.Peer, c.Via,
			cell(c.Client), cell(c.Tool), c.Outcome, c.ArgumentsDigest, cell(c.Arguments),
		}[:len(header)]))
	})); err != nil {
		return err
	}
	out.Flush()
	return out.Error()
}
