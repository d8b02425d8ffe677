package incident

import (
	"cmp"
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

type tallyKey string

// Record logs c under its incident, where it is counted, or else under its decoy.
func Record(tx *store.Tx, decoyID string, c Call) {
	c.At = tx.Millis()
	journal.Log(tx, journal.Entry{
		Stream: journal.Calls, Scope: cmp.Or(c.Incident, decoyID), Body: string(canon.JSON(&c.Call)), Private: c.salt + c.Arguments,
	})
	if c.Incident == "" {
		return
	}
	id := c.Incident
	*store.Local(tx, tallyKey(id), func(calls *int64) {
		tx.BeforeCommit(func() {
			tx.Swap(`UPDATE incident SET calls = calls + $1, last_at = $2 WHERE id = $3`, *calls, tx.Millis(), id)
		})
	})++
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
