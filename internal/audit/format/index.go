// Package format is what the writer of evidence and its readers share: the files of a signed
// export, the history that its journal events must form, and the faults that evidence can have.
// It does no I/O.
package format

import (
	"bytes"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/dungeonq/dungeonq/internal/audit/record"
)

// The versions of a signed export, and of a part of a world within one.
const (
	ExportVersion  = "dungeonq.export/v1"
	ExcerptVersion = "dungeonq.world-excerpt/v1"
)

// The files of a signed export.
const (
	IndexFile      = "index.json"
	CheckpointFile = "checkpoint.txt"
	LogFile        = "log.jsonl"
	RequestsFile   = "requests.json"
	WorldsDir      = "worlds"
)

// WorldFile returns the name of the file that holds a world.
func WorldFile(id string) string { return WorldsDir + "/" + id + ".json" }

// An Index is the signed list of an export's files.
type Index struct {
	Body      IndexBody `json:"body"`
	Signature string    `json:"signature"`
}

// IndexBody is the signed part of an index.
type IndexBody struct {
	SchemaVersion  string         `json:"schemaVersion"`
	Profile        record.Profile `json:"profile"`
	InstallationID string         `json:"installationId"`
	IncidentID     string         `json:"incidentId"` // empty if the whole log was exported
	WithArguments  bool           `json:"withArguments"`
	CreatedAt      int64          `json:"createdAt"`
	// VerificationKey can reveal accidental damage. It cannot show who signed, since a forger would replace it too.
	VerificationKey record.VerificationKey `json:"verificationKey"`
	Files           []IndexEntry           `json:"files"`
}

// An IndexEntry describes one file of an export.
type IndexEntry struct {
	Name   string `json:"name"`
	Bytes  int64  `json:"bytes"`
	SHA256 string `json:"sha256"`
}

// A LogLine is one line of [LogFile]: either an entry of the log, or the hash of a subtree of entries
// that were left out. Together the lines add up to the checkpoint's root, which proves each entry.
type LogLine struct {
	Position  int64          `json:"position"`
	Stream    record.Stream  `json:"stream"`
	Scope     string         `json:"scope"`
	Body      jsontext.Value `json:"body"`
	Salt      string         `json:"salt"`
	Arguments string         `json:"arguments"`

	Omitted int64     `json:"omitted"` // the number of entries that Hash stands for
	Hash    tlog.Hash `json:"hash"`
}

// A WorldStep is the part of a world event that says where the event belongs.
type WorldStep struct {
	WorldID  string `json:"worldId"`
	Sequence int    `json:"sequence"`
}

// A WorldExcerpt is a world from the state in which an incident found it.
// The earlier steps are left out, because they belong to other incidents.
type WorldExcerpt struct {
	SchemaVersion string           `json:"schemaVersion"`
	Pack          jsontext.Value   `json:"pack"`
	From          jsontext.Value   `json:"from"`
	Events        []jsontext.Value `json:"events"`
	FinalDigest   string           `json:"finalDigest"`
}

// IsReport reports whether a file is the HTML report of some evidence. The first lines of the file are enough.
func IsReport(file []byte) bool {
	return bytes.Contains(file, []byte("<title>DungeonQ evidence</title>"))
}
