// Package recorder commits what happens at a decoy, whatever the protocol: each interaction, its change
// to the decoy's state, and any new incident with its alert. It implements [edge.Recorder].
package recorder

import (
	"context"
	"crypto/rand"
	"time"

	"github.com/dungeonq/dungeonq/internal/audit/journal"
	"github.com/dungeonq/dungeonq/internal/audit/record"
	"github.com/dungeonq/dungeonq/internal/base/database"
	"github.com/dungeonq/dungeonq/internal/base/text"
	"github.com/dungeonq/dungeonq/internal/base/web"
	"github.com/dungeonq/dungeonq/internal/detect/decoy"
	"github.com/dungeonq/dungeonq/internal/detect/incident"
	"github.com/dungeonq/dungeonq/internal/edge"
)

// How much of each text a stored call keeps, in bytes.
const (
	MaxArguments = 2048
	MaxName      = 120 // of a client or an operation
	MaxSummary   = 200
)

// viaTest is stored in place of the protocol for the operator's own test.
const viaTest = "test"

// A Recorder records for every decoy of one database.
type Recorder struct {
	db      *database.DB
	tracker *incident.Tracker

	credentials credentialCache
	load        loadLimiter
}

// New returns a recorder. It stores as many calls as the tracker's policy allows.
func New(db *database.DB, tracker *incident.Tracker) *Recorder {
	return &Recorder{db: db, tracker: tracker, credentials: newCredentialCache()}
}

// History implements [edge.Recorder].
func (r *Recorder) History(ctx context.Context, decoyID string) edge.History {
	return decoy.HistoryOf(r.db.Read(ctx), decoyID)
}

// Record implements [edge.Recorder]. It returns [database.ErrBusy] if too many interactions are waiting.
func (r *Recorder) Record(d *edge.Decoy, in edge.Interaction) error {
	return r.withinLimit(d.ID, func() error { return r.commit(d.ID, in) })
}

func (r *Recorder) commit(decoyID string, in edge.Interaction) error {
	p := prepare(in)
	return r.db.UpdateLowPriority(func(tx *database.Tx) error {
		// A refusal comes before any write. Returning it in this way spares the others in the transaction a rollback.
		return database.CommitAndReturn(r.record(tx, decoyID, &p))
	})
}

// RecordIn is [Recorder.Record] as part of the caller's transaction, and with no limit on load.
func (r *Recorder) RecordIn(tx *database.Tx, decoyID string, in edge.Interaction) error {
	p := prepare(in)
	return r.record(tx, decoyID, &p)
}

// A prepared interaction has an id, and text that is fit to store.
type prepared struct {
	edge.Interaction
	mayBeRepeat bool // The caller chose the id.
}

// prepare does the part of recording that needs no transaction.
func prepare(in edge.Interaction) prepared {
	p := prepared{Interaction: in, mayBeRepeat: in.ID != record.CallID{}}
	if !p.mayBeRepeat {
		p.ID = NewCallID()
	}
	if p.IsTest {
		p.Protocol = viaTest
	}
	p.Source, p.Client, p.Operation = text.Clip(in.Source, MaxName), text.Clip(in.Client, MaxName), text.Clip(in.Operation, MaxName)
	p.Arguments, p.Summary = text.Clip(in.Arguments, MaxArguments), text.Clip(in.Summary, MaxSummary)
	return p
}

// NewCallID returns an id for an interaction that may have to be recorded again.
func NewCallID() record.CallID {
	var random [16]byte
	rand.Read(random[:])
	return record.NewCallID(time.Now().UnixMilli(), random)
}

// record runs in the database's writer. It writes nothing if it returns an error.
//
// The log gets a new incident first, then the change, then the call. So an export of the
// incident holds all three, and a reader meets the contact before anything that followed from it.
func (r *Recorder) record(tx *database.Tx, decoyID string, p *prepared) error {
	state := decoy.LoadState(tx, decoyID)
	if p.mayBeRepeat && journal.HasCall(tx, p.ID) {
		return nil
	}
	if state.IsRevoked {
		return web.ErrToken
	}
	call := record.Call{
		Decoy: state.Name, Via: p.Protocol, Source: p.Source, Peer: p.Peer, Client: p.Client,
		Tool: p.Operation, Outcome: p.Outcome, Summary: p.Summary, Revision: state.Revision,
	}
	var use edge.StateUse
	if p.State != nil {
		use = *p.State
		if use.BasedOn != state.Version && (use.MustBeLatest || use.Change != nil) {
			return edge.ErrStale
		}
		call.Revision = use.Shown
	}
	switch {
	case p.Significance == edge.Contact && state.Incident == "":
		r.tracker.Open(tx, state, call, use.World)
	case (p.Significance == edge.Connection || p.Significance == edge.Attempt) && !p.IsTest:
		r.tracker.NoteConnection(tx, state, call)
	}
	if p.Significance == edge.Contact || p.Significance == edge.Attempt {
		call.Incident = state.Incident
	}
	if use.Change != nil {
		state.Apply(tx, use.Change)
	}
	if r.count(tx, state, call, p.IsTest) {
		journal.LogCall(tx, decoyID, p.ID, call, p.Arguments)
	}
	return nil
}
