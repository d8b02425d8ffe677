package record

import (
	"crypto/sha256"
	"encoding/hex"
	"hash"

	"github.com/go-json-experiment/json"
	"golang.org/x/mod/sumdb/tlog"
)

// A Stream is a kind of log entry.
type Stream string

// The streams.
const (
	EventStream Stream = "event" // journal events
	WorldStream Stream = "world" // the events of a decoy's world
	CallStream  Stream = "call"  // requests that bore a decoy's token
	// DroppedStream holds pruned calls. The body of each is only the hash that the call had in the log's tree.
	DroppedStream Stream = "dropped"
)

// EntryLeaf returns the hash that a log entry has in the log's tree, whether or not the entry was dropped.
func EntryLeaf[T ~string | ~[]byte](stream Stream, scope string, body T) tlog.Hash {
	if stream != DroppedStream {
		return Leaf(string(stream), scope, body)
	}
	var leaf tlog.Hash
	_ = leaf.UnmarshalJSON([]byte(body)) // a malformed hash stays zero, which matches no tree
	return leaf
}

// CallsDropped is the kind of the journal event that announces the pruning of a scope's calls.
const CallsDropped = "CALLS_DROPPED"

// DropDetails are the details of a [CallsDropped] event.
type DropDetails struct {
	Leaves string `json:"leavesDigest"` // the SHA-256 of the leaves of every call in the scope, in order
}

// Drops checks, scope by scope, that every dropped call was announced in the journal.
//
// A dropped entry is only a hash, so the tree alone cannot tell a pruned call from an
// event that someone hid by replacing it with its hash. A [CallsDropped] event therefore
// holds a digest of the leaves of all the scope's calls, and that digest must match.
type Drops map[string]*scopeDrops

type scopeDrops struct {
	leaves      hash.Hash
	unannounced bool // a dropped entry has been seen, and no matching event since
}

// TrackDrops adds the log's next entry to d.
func TrackDrops[T ~string | ~[]byte](d Drops, stream Stream, scope string, body T, leaf tlog.Hash) {
	s := d[scope]
	switch {
	case stream == CallStream || stream == DroppedStream:
		if s == nil {
			s = &scopeDrops{leaves: sha256.New()}
			d[scope] = s
		}
		s.leaves.Write(leaf[:])
		if stream == DroppedStream {
			s.unannounced = true
		}
	case stream == EventStream && s != nil && s.unannounced:
		var event struct {
			Kind    string      `json:"kind"`
			Details DropDetails `json:"details"`
		}
		err := json.Unmarshal([]byte(body), &event)
		if err == nil && event.Kind == CallsDropped && event.Details.Leaves == hex.EncodeToString(s.leaves.Sum(nil)) {
			s.unannounced = false
		}
	}
}

// Announced reports whether the journal announced every dropped entry seen so far.
func (d Drops) Announced() bool {
	for _, s := range d {
		if s.unannounced {
			return false
		}
	}
	return true
}
