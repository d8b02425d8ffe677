package incident

import (
	"crypto/rand"

	"github.com/go-json-experiment/json"

	"github.com/dungeonq/dungeonq/internal/canon"
	"github.com/dungeonq/dungeonq/internal/journal"
	"github.com/dungeonq/dungeonq/internal/record"
	"github.com/dungeonq/dungeonq/internal/store"
)

// How much of an Actor's text one call keeps, in bytes.
const (
	MaxArguments = 2048
	MaxName      = 120
)

// A Call is a logged call with its arguments. All of its text may be an Actor's.
type Call struct {
	record.Call
	Position  int64  `json:"position"`
	Arguments string `json:"arguments"`
	salt      string
}

// NewCall bounds and digests what a caller sent. It is the costly part of
// recording, so it happens before the transaction.
func NewCall(c record.Call, arguments string) Call {
	c.Client, c.Tool = canon.Clip(c.Client, MaxName), canon.Clip(c.Tool, MaxName)
	call := Call{Call: c, Arguments: canon.Clip(arguments, MaxArguments), salt: rand.Text()}
	call.ArgumentsDigest = record.ArgumentsDigest(call.salt, call.Arguments)
	return call
}

// Calls returns a page of the calls under an incident or a decoy, by position.
func Calls(r store.Reader, scope string, page store.Page) ([]Call, error) {
	entries, err := journal.Latest(r, scope, journal.Calls, page)
	if err != nil {
		return nil, err
	}
	calls := make([]Call, len(entries))
	for i, e := range entries {
		if calls[i], err = ReadCall(e); err != nil {
			return nil, err
		}
	}
	return calls, nil
}

// ReadCall decodes a log entry of the call stream.
func ReadCall(e journal.Entry) (Call, error) {
	c := Call{Position: e.Position}
	c.salt, c.Arguments = record.SplitArguments(e.Private)
	return c, json.Unmarshal([]byte(e.Body), &c.Call)
}
