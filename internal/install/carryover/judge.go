package carryover

import (
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/dungeonq/dungeonq/internal/audit/journal"
	"github.com/dungeonq/dungeonq/internal/base/canon"
	"github.com/dungeonq/dungeonq/internal/base/database"
	"github.com/dungeonq/dungeonq/internal/base/text"
)

// A Judge decides, for one restore, which changes are carried over and which are left out. It journals each decision.
type Judge struct {
	CarriedOver, LeftOut []Change
	// JournalError is why the replaced database's journal could not be read to its end, or nil.
	JournalError error
	// RolledBack means that the replaced database lacks something that was signed, so later changes may be missing from it.
	RolledBack bool

	backup, replaced history
	leaveAllOut      bool
}

// NewJudge reads both journals from the point where they diverge. With leaveAllOut, it only lists the changes.
// The checkpointer's anchor must be that of the replaced database. If the database is behind it, someone has
// rolled the database back, perhaps to before a removal, so none of its events counts as signed.
func NewJudge(checkpointer journal.Checkpointer, backup, replaced database.Reader, leaveAllOut bool) (*Judge, error) {
	fork, err := journal.Fork(backup, replaced)
	if err != nil {
		return nil, fmt.Errorf("compare the journals: %w", err)
	}
	j := &Judge{leaveAllOut: leaveAllOut}
	if j.backup, err = readHistory(checkpointer, backup, fork); err != nil {
		return nil, fmt.Errorf("read the backup's journal: %w", err)
	}
	j.replaced, j.JournalError = readHistory(checkpointer, replaced, fork)
	j.RolledBack = checkpointer.IsBehindAnchor(replaced)
	if j.RolledBack {
		j.replaced.markUnsigned()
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
	// Kinds are the events that set the property. The latest of them must support the value.
	Kinds []string
	// Agrees, if set, reports whether that latest event supports the value.
	Agrees func(*Event) bool
	// UndoneBy are further events that overrule the change, if the backup's journal has a later one.
	UndoneBy []string
	// GivesAccess means that the change lets someone in, so its event must be covered by a signed checkpoint.
	GivesAccess bool
	// Implied, if set, stands in for a missing event. It is for a change that needs no journal to be trusted.
	Implied *Event
	// Obstacle, if set, is why the change cannot be applied.
	Obstacle string
}

// Accept reports whether the caller should apply the change. If so, it also returns the sequence of the event that it journaled.
func (j *Judge) Accept(tx *database.Tx, c Candidate) (sequence int64, accepted bool) {
	event := j.replaced.latest(c.Subject, c.Kinds)
	if event == nil {
		event = c.Implied
	}
	backupEvent := j.backup.latest(c.Subject, slices.Concat(c.Kinds, c.UndoneBy))
	if event == nil && backupEvent != nil {
		return 0, false // It is the backup that has the later change, as when a restore is undone.
	}
	reason := j.reasonToLeaveOut(c, event, backupEvent)
	if reason == "" {
		sequence = copyToJournal(tx, c.Subject, event)
	}
	if c.Same {
		return 0, false
	}
	change := Change{Subject: text.Clip(c.Subject, 100), Description: text.Clip(c.Description, 300), Reason: reason}
	if event != nil {
		change.By = event.By
		change.At = event.At
	}
	if reason != "" {
		j.leaveOut(tx, change)
		return 0, false
	}
	j.CarriedOver = append(j.CarriedOver, change)
	return sequence, true
}

func (j *Judge) leaveOut(tx *database.Tx, change Change) {
	j.LeftOut = append(j.LeftOut, change)
	details := struct {
		Description string `json:"description"`
		Reason      string `json:"reason"`
	}{change.Description, change.Reason}
	journal.Append(tx, journal.Fact{Kind: "CHANGE_NOT_CARRIED_OVER", Subject: change.Subject, Details: details})
}

// reasonToLeaveOut returns why a change cannot be carried over, or "" if it can.
func (j *Judge) reasonToLeaveOut(c Candidate, event, backupEvent *Event) string {
	switch {
	case event == nil:
		return "the journal has no record of it"
	case backupEvent != nil && backupEvent.At >= event.At:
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

// copyToJournal appends an event to the restored journal, once, however many changes it supports.
func copyToJournal(tx *database.Tx, subject string, event *Event) int64 {
	if event.sequence != 0 {
		return event.sequence
	}
	details := map[string]jsontext.Value{"by": canon.JSON("host")} // An implied event has no details of its own.
	if len(event.Details) > 0 {
		tx.Fail(json.Unmarshal(event.Details, &details))
	}
	details[firstMadeAt] = canon.JSON(event.At)
	event.sequence = journal.Append(tx, journal.Fact{Kind: event.Kind, Subject: subject, Details: details})
	return event.sequence
}
