package carryover

import (
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/dungeonq/dungeonq/internal/audit/journal"
	"github.com/dungeonq/dungeonq/internal/audit/record"
	"github.com/dungeonq/dungeonq/internal/base/database"
	"github.com/dungeonq/dungeonq/internal/base/text"
)

// An Event is what one journal says about a change.
type Event struct {
	Kind    string
	At      int64 // when the change was first made, even if it has been carried over since
	By      string
	Details jsontext.Value
	signed  bool // a valid checkpoint covers it
	// sequence is the event's place in the restored journal, once it has been carried over.
	sequence int64
}

// firstMadeAt is added to the details of an event that is carried over. A later restore
// compares this time, so that carrying an old change over does not make it the newest.
const firstMadeAt = "carriedOverFrom"

// A history holds one database's events since the two journals diverged, by subject and in order.
type history map[string][]*Event

// readHistory reads the events from position fork on. If it fails, it still returns those that it could read.
func readHistory(checkpointer journal.Checkpointer, r database.Reader, fork int64) (history, error) {
	h := history{}
	positions := map[*Event]int64{}
	signedSize, err := checkpointer.EventsSince(r, fork, func(position int64, body record.EventBody) {
		var details struct {
			By          string `json:"by"`
			FirstMadeAt int64  `json:"carriedOverFrom"`
		}
		if json.Unmarshal(body.Details, &details) != nil || details.By == "" {
			return // Every change that can be carried over has an author.
		}
		event := &Event{Kind: body.Kind, At: body.Now, By: text.Clip(details.By, 100), Details: body.Details}
		if details.FirstMadeAt != 0 {
			event.At = details.FirstMadeAt
		}
		h[body.Subject] = append(h[body.Subject], event)
		positions[event] = position
	})
	for event, position := range positions {
		event.signed = position < signedSize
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

func (h history) markUnsigned() {
	for _, events := range h {
		for _, event := range events {
			event.signed = false
		}
	}
}
