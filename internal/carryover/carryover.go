// Package carryover decides which changes outlast a restore.
//
// A backup knows nothing of what was done after it was taken: restoring it alone
// would silence newer bait and let removed members back in. The database that it
// replaces knows, but may be the very thing that was damaged or tampered with.
// So a difference between the two is carried over only if the replaced database's
// journal records it, later than anything that the backup's journal says on the
// matter. A change that gives someone access must also be covered by a signed checkpoint.
//
// The packages that own the tables compare their rows, and put each difference to a [Judge].
package carryover

import (
	"fmt"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/dungeonq/dungeonq/internal/canon"
	"github.com/dungeonq/dungeonq/internal/journal"
	"github.com/dungeonq/dungeonq/internal/record"
	"github.com/dungeonq/dungeonq/internal/store"
)

// An Event is what one journal says about a change.
type Event struct {
	Kind    string
	At      int64 // when the change was first made, even if it has been carried over since
	By      string
	Details jsontext.Value
	signed  bool
	// sequence is the event's place in the restored journal, once it has been carried over.
	sequence int64
}

// firstMadeAt is added to the details of an event that is carried over. A later restore
// compares this time, so that carrying an old change over does not make it the newest.
const firstMadeAt = "carriedOverFrom"

// A history holds one database's events since the fork, by subject and in order.
type history map[string][]*Event

func readHistory(notary journal.Notary, r store.Reader, fork int64) (history, error) {
	h := history{}
	positions := map[*Event]int64{}
	signed, err := notary.EventsSince(r, fork, func(position int64, body record.EventBody) {
		var details struct {
			By          string `json:"by"`
			FirstMadeAt int64  `json:"carriedOverFrom"`
		}
		if json.Unmarshal(body.Details, &details) != nil || details.By == "" {
			return // every change that can be carried over has an author
		}
		event := &Event{Kind: body.Kind, At: body.Now, By: canon.Clip(details.By, 100), Details: body.Details}
		if details.FirstMadeAt != 0 {
			event.At = details.FirstMadeAt
		}
		h[body.Subject] = append(h[body.Subject], event)
		positions[event] = position
	})
	for event, position := range positions {
		event.signed = position < signed
	}
	return h, err
}

// latest returns the newest event of these kinds, or nil.
func (h history) latest(subject string, kinds []string) *Event {
	var latest *Event
	for _, event := range h[subject] {
		if slices.Contains(kinds, event.Kind) && (latest == nil || event.At >= latest.At) {
			latest = event
		}
	}
	return latest
}

// A Change is a difference between the backup and the replaced database, as it is reported.
type Change struct {
	Subject     string `json:"subject"`
	Description string `json:"description"`
	By          string `json:"by,omitzero"`     // as the replaced database's journal has it
	At          int64  `json:"at,omitzero"`     // likewise
	Reason      string `json:"reason,omitzero"` // why it was left out
}

func (c Change) String() string {
	text := c.Description
	if c.By != "" {
		text += fmt.Sprintf(" (by %s, %s)", c.By, time.UnixMilli(c.At).UTC().Format(time.RFC3339))
	}
	if c.Reason != "" {
		text += ": " + c.Reason
	}
	return text
}

// A Judge accepts or leaves out the changes of one restore, and journals each.
type Judge struct {
	CarriedOver, LeftOut []Change
	// JournalError is why the replaced database's journal could not be read to its end, or nil.
	JournalError error
	// RolledBack means that the replaced database lacks something that was signed, so later changes may be missing from it.
	RolledBack bool

	backup, replaced history
	leaveAllOut      bool
}

// NewJudge reads both journals from the point where they part. With leaveAllOut, it only lists the changes.
// The notary's anchor must be that of the replaced database. If the database is behind it, someone has
// rolled the database back, perhaps to before a removal, so none of its events counts as signed.
func NewJudge(notary journal.Notary, backup, replaced store.Reader, leaveAllOut bool) (*Judge, error) {
	fork, err := journal.Fork(backup, replaced)
	if err != nil {
		return nil, fmt.Errorf("compare the journals: %w", err)
	}
	j := &Judge{leaveAllOut: leaveAllOut}
	if j.backup, err = readHistory(notary, backup, fork); err != nil {
		return nil, fmt.Errorf("read the backup's journal: %w", err)
	}
	j.replaced, j.JournalError = readHistory(notary, replaced, fork)
	if j.RolledBack = notary.IsBehindAnchor(replaced); j.RolledBack {
		for _, events := range j.replaced {
			for _, event := range events {
				event.signed = false
			}
		}
	}
	return j, nil
}

// Subjects returns, in order, the subjects of the replaced database's later events of one kind.
func (j *Judge) Subjects(kind string) []string {
	var subjects []string
	for subject := range j.replaced {
		if j.replaced.latest(subject, []string{kind}) != nil {
			subjects = append(subjects, subject)
		}
	}
	slices.Sort(subjects)
	return subjects
}

// Latest returns the kind of the replaced database's newest event of these kinds since the backup, or "".
func (j *Judge) Latest(subject string, kinds ...string) string {
	if event := j.replaced.latest(subject, kinds); event != nil {
		return event.Kind
	}
	return ""
}

// A Candidate is one property of a member or a decoy, as the replaced database has it.
type Candidate struct {
	Subject     string // as the journal names it
	Description string
	// Same means that the backup has the same value. There is nothing to apply or list then, but
	// a later event is still journaled, so that a restore of another backup can find it.
	Same bool
	// Kinds are the events that set the property. The latest one must support the value.
	Kinds []string
	// Agrees, if set, reports whether that event does.
	Agrees func(*Event) bool
	// UndoneBy are further events that overrule the change, if the backup's journal has a later one.
	UndoneBy []string
	// GivesAccess demands that the event is signed.
	GivesAccess bool
	// Implied, if set, stands in for a missing event. It is for a change that needs no journal to be trusted.
	Implied *Event
	// Obstacle, if set, is why the change cannot be applied.
	Obstacle string
}

// Accept reports whether the caller should apply the change. If so, it also returns the sequence of the event that it journaled.
func (j *Judge) Accept(tx *store.Tx, c Candidate) (sequence int64, accepted bool) {
	event := j.replaced.latest(c.Subject, c.Kinds)
	if event == nil {
		event = c.Implied
	}
	own := j.backup.latest(c.Subject, slices.Concat(c.Kinds, c.UndoneBy))
	if event == nil && own != nil {
		return 0, false // the change is the backup's own, as when a restore is undone
	}
	reason := j.objection(c, event, own)
	if reason == "" {
		sequence = journalAgain(tx, c.Subject, event)
	}
	if c.Same {
		return 0, false
	}
	change := Change{Subject: canon.Clip(c.Subject, 100), Description: canon.Clip(c.Description, 300), Reason: reason}
	if event != nil {
		change.By, change.At = event.By, event.At
	}
	if reason != "" {
		j.LeftOut = append(j.LeftOut, change)
		journal.Append(tx, journal.Fact{Kind: "CHANGE_NOT_CARRIED_OVER", Subject: change.Subject, Details: struct {
			Description string `json:"description"`
			Reason      string `json:"reason"`
		}{change.Description, reason}})
		return 0, false
	}
	j.CarriedOver = append(j.CarriedOver, change)
	return sequence, true
}

// objection returns why a change must be left out, or "".
func (j *Judge) objection(c Candidate, event, own *Event) string {
	switch {
	case event == nil:
		return "the journal has no record of it"
	case own != nil && own.At >= event.At:
		return "the backup has a later change"
	case c.Agrees != nil && !c.Agrees(event):
		return "the journal says otherwise"
	case c.GivesAccess && !event.signed:
		return "no valid checkpoint signs its journal event"
	case j.leaveAllOut:
		return "you asked for nothing to be carried over"
	}
	return c.Obstacle
}

// journalAgain appends an event to the restored journal, once, however many changes it supports.
func journalAgain(tx *store.Tx, subject string, event *Event) int64 {
	if event.sequence != 0 {
		return event.sequence
	}
	details := map[string]jsontext.Value{"by": canon.JSON("host")} // an implied event has no details
	if len(event.Details) > 0 {
		tx.Fail(json.Unmarshal(event.Details, &details))
	}
	details[firstMadeAt] = canon.JSON(event.At)
	event.sequence = journal.Append(tx, journal.Fact{Kind: event.Kind, Subject: subject, Details: details})
	return event.sequence
}
