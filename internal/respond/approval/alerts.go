package approval

import (
	"fmt"
	"maps"
	"slices"

	"github.com/dungeonq/dungeonq/internal/audit/record"
	"github.com/dungeonq/dungeonq/internal/base/database"
	"github.com/dungeonq/dungeonq/internal/detect/alert"
)

// effectName says what the request is for, as in "Rotation of orders-db".
func (r *request) effectName() string { return r.Manifest.Effect.Noun() + " of " + r.Target }

// outcomeTitle is the title of the alert that follows an attempt.
func (r *request) outcomeTitle() string {
	switch r.State {
	case record.Completed:
		return r.effectName() + " is complete"
	case record.NotApplied:
		return r.effectName() + " did not happen"
	case record.Abandoned:
		return r.effectName() + " was abandoned"
	default:
		return r.effectName() + " could not be confirmed"
	}
}

// newAlert returns an alert that links to the request, about the journal event with this sequence.
func (r *request) newAlert(sequence int64, topic alert.Topic, title string) alert.Message {
	return alert.Message{Topic: topic, EventID: sequence, Incident: r.IncidentID, Path: "/requests/" + r.ID, Title: title}
}

// alertWithStatus raises an alert that lists the request's state, approvers and readbacks, any further facts, and its note.
func (s *Service) alertWithStatus(tx *database.Tx, r *request, sequence int64, topic alert.Topic, title string, facts ...alert.Fact) {
	message := r.newAlert(sequence, topic, title)
	message.Facts = []alert.Fact{{Label: "State", Value: string(r.State)}}
	for _, approval := range r.Approvals {
		message.Facts = append(message.Facts, alert.Fact{Label: "Approved by", Value: approval.Username})
	}
	for _, name := range slices.Sorted(maps.Keys(r.Checks)) {
		message.Facts = append(message.Facts, alert.Fact{Label: name, Value: fmt.Sprint(r.Checks[name])})
	}
	message.Facts = append(message.Facts, facts...)
	if r.Note != "" {
		message.Facts = append(message.Facts, alert.Fact{Label: "Note", Value: r.Note})
	}
	s.outbox.Raise(tx, message)
}

// alertOfLaterProblem raises an alert about something that has gone wrong since the request was completed.
func (s *Service) alertOfLaterProblem(tx *database.Tx, r *request, sequence int64, title, note string) {
	message := r.newAlert(sequence, alert.Security, title)
	message.Facts = []alert.Fact{{Label: "Note", Value: note}}
	s.outbox.Raise(tx, message)
}
