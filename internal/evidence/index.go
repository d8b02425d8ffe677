package evidence

import (
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/dungeonq/dungeonq/internal/record"
)

// The formats and files of a signed export.
const (
	exportVersion  = "dungeonq.export/v1"
	excerptVersion = "dungeonq.world-excerpt/v1"

	indexFile      = "index.json"
	checkpointFile = "checkpoint.txt"
	logFile        = "log.jsonl"
	requestsFile   = "requests.json"
)

func worldFile(id string) string { return "worlds/" + id + ".json" }

// An index is the signed list of an export's files.
type index struct {
	Body      Contents `json:"body"`
	Signature string   `json:"signature"`
}

// Contents say what an export holds.
type Contents struct {
	SchemaVersion   string                 `json:"schemaVersion"`
	Profile         record.Profile         `json:"profile"`
	InstallationID  string                 `json:"installationId"`
	IncidentID      string                 `json:"incidentId"` // empty for everything
	WithArguments   bool                   `json:"withArguments"`
	CreatedAt       int64                  `json:"createdAt"`
	VerificationKey record.VerificationKey `json:"verificationKey"` // shows damage, and never identity
	Files           []listed               `json:"files"`
}

type listed struct {
	Name   string `json:"name"`
	Bytes  int64  `json:"bytes"`
	SHA256 string `json:"sha256"`
}

// A line of the log is an entry, or stands for a subtree of entries that were
// left out. Together the lines give the checkpoint's root, which proves each entry.
type line struct {
	Position  int64          `json:"position"`
	Stream    string         `json:"stream"`
	Scope     string         `json:"scope"`
	Body      jsontext.Value `json:"body"`
	Salt      string         `json:"salt"`
	Arguments string         `json:"arguments"`

	Omitted int64     `json:"omitted"`
	Hash    tlog.Hash `json:"hash"`
}

// An excerpt is a world from the state in which an incident found it. Earlier steps belong to other incidents.
type excerpt struct {
	SchemaVersion string           `json:"schemaVersion"`
	Pack          jsontext.Value   `json:"pack"`
	From          jsontext.Value   `json:"from"`
	Events        []jsontext.Value `json:"events"`
	FinalDigest   string           `json:"finalDigest"`
}
