package journal

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"hash"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/go-json-experiment/json"

	"github.com/dungeonq/dungeonq/internal/record"
	"github.com/dungeonq/dungeonq/internal/store"
)

const callsDropped = "CALLS_DROPPED"

type dropDetails struct {
	Leaves string `json:"leavesDigest"` // of every call in the scope, in order
}

// Drop replaces each call of a scope that can get no more by its leaf. The journal says
// so first, and that is signed. If it is stopped it can be run again.
// Each transaction that drops n calls also runs each.
func (n Notary) Drop(ctx context.Context, scope string, each func(tx *store.Tx, n int64)) error {
	r, leaves := n.DB.Read(ctx), sha256.New()
	c, err := n.Sign(ctx)
	if err == nil { // what is dropped can never be checked again
		err = Walk{Scope: scope, Entry: func(e Entry) error {
			if leaf := e.leaf(); e.Stream == Calls || e.Stream == Dropped {
				leaves.Write(leaf[:])
			}
			return nil
		}}.Over(r, c)
	}
	if err != nil {
		return err
	}
	if err := n.DB.Update(ctx, func(tx *store.Tx) error {
		Append(tx, Fact{
			Kind: callsDropped, Subject: scope, Incident: scope, Details: dropDetails{hex.EncodeToString(leaves.Sum(nil))},
		})
		return nil
	}); err != nil {
		return err
	}
	_, err = n.Sign(ctx)
	for page := (store.Page{Limit: 500}); err == nil; {
		var calls []Entry
		calls, err = Latest(r, scope, Calls, page)
		if len(calls) == 0 {
			break
		}
		page.Before = calls[len(calls)-1].Position
		err = n.DB.Update(ctx, func(tx *store.Tx) error {
			var dropped int64
			for _, e := range calls {
				dropped += tx.Exec(`UPDATE entry SET stream = 'dropped', body = $1, private = '' WHERE position = $2 AND stream = 'call'`,
					`"`+e.leaf().String()+`"`, e.Position)
			}
			each(tx, dropped)
			return nil
		})
	}
	return err
}

// Drops follows a log, so that no entry can be hidden by calling it dropped.
type Drops map[string]*dropping

type dropping struct {
	leaves   hash.Hash
	unsigned bool
}

// Account takes the log's next entry.
func Account[T ~string | ~[]byte](d Drops, stream Stream, scope string, body T, leaf tlog.Hash) {
	s := d[scope]
	switch {
	case stream == Calls || stream == Dropped:
		if s == nil {
			s = &dropping{leaves: sha256.New()}
			d[scope] = s
		}
		s.leaves.Write(leaf[:])
		s.unsigned = s.unsigned || stream == Dropped
	case stream == Events && s != nil && s.unsigned:
		var e struct {
			Kind    string      `json:"kind"`
			Details dropDetails `json:"details"`
		}
		s.unsigned = json.Unmarshal([]byte(body), &e) != nil || e.Kind != callsDropped ||
			e.Details.Leaves != hex.EncodeToString(s.leaves.Sum(nil))
	}
}

// Signed reports whether the journal vouched for every dropped entry.
func (d Drops) Signed() bool {
	for _, s := range d {
		if s.unsigned {
			return false
		}
	}
	return true
}

// ErrPruned means that calls were dropped under a walk, after its checkpoint.
var ErrPruned = record.Refuse(record.Busy, "PRUNED_MEANWHILE", "calls were pruned while the log was being read; run the command again.")

// unsignedDrop explains a dropped call that c does not vouch for.
func unsignedDrop(r store.Reader, c record.Checkpoint) error {
	since, err := store.Value[int](r, `SELECT count(*) FROM entry WHERE position >= $1 AND stream = 'event' AND body LIKE $2`,
		c.Size, `%"kind":"`+callsDropped+`"%`)
	switch {
	case err != nil:
		return err
	case since > 0:
		return ErrPruned
	}
	return ErrAltered.Saying("calls were dropped with no record of it%s", remedy)
}
