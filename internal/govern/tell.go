package govern

import (
	"fmt"
	"maps"
	"slices"

	"github.com/dungeonq/dungeonq/internal/alert"
	"github.com/dungeonq/dungeonq/internal/record"
	"github.com/dungeonq/dungeonq/internal/store"
)

// message is an alert that links to the request.
func (r *request) message(topic alert.Topic, title string) alert.Message {
	return alert.Message{Topic: topic, Incident: r.IncidentID, Path: "/requests/" + r.ID, Title: title}
}

// tell alerts of the event at sequence, with where the request stands.
func (c *Control) tell(tx *store.Tx, r *request, sequence int64, topic alert.Topic, title string, more ...alert.Fact) {
	m := r.message(topic, title)
	m.EventID = sequence
	for _, a := range r.Approvals {
		m.Facts = append(m.Facts, alert.Fact{Label: "Approved by", Value: a.Username})
	}
	for _, name := range slices.Sorted(maps.Keys(r.Checks)) {
		m.Facts = append(m.Facts, alert.Fact{Label: name, Value: fmt.Sprint(r.Checks[name])})
	}
	m.Facts = append(m.Facts, more...)
	if r.Note != "" {
		m.Facts = append(m.Facts, alert.Fact{Label: "Note", Value: r.Note})
	}
	c.Outbox.Raise(tx, m)
}

// end moves a claim to its outcome, and alerts of that.
func (c *Control) end(tx *store.Tx, r *request, to record.State, kind, by, note string, more ...alert.Fact) {
	r.lease, r.leasedUntil = "", 0
	tx.Swap(`UPDATE request SET ended_at = $1 WHERE id = $2`, tx.Millis(), r.ID)
	c.tell(tx, r, r.move(tx, to, kind, by, note), alert.Result, "The request for "+r.Target+" is "+string(to), more...)
}
