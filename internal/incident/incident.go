// Package incident keeps what happened at a decoy: every call, and the
// incident that the first use opens. Code that faces agents writes here, so it
// knows nothing of sign-in, keys or targets.
package incident

import (
	"github.com/dungeonq/dungeonq/internal/alert"
	"github.com/dungeonq/dungeonq/internal/record"
	"github.com/dungeonq/dungeonq/internal/store"
)

// ErrUnknown refuses an id that names no incident.
var ErrUnknown = record.Refuse(record.NotFound, "INCIDENT_NOT_FOUND", "No incident has this id. List the incidents to find it.")

// The states of an incident.
const (
	Open   = "OPEN"
	Closed = "CLOSED"
)

// An Incident is one decoy's contact and everything after it, until a person closes it.
type Incident struct {
	ID             string           `json:"id"`
	Sequence       int64            `json:"sequence"` // of the journal event that opened it
	Decoy          string           `json:"decoy"`
	DecoyID        string           `json:"decoyId"`
	Guards         []string         `json:"guards"`
	State          string           `json:"state"`
	OpenedAt       int64            `json:"openedAt"`
	LastAt         int64            `json:"lastAt"`
	Calls          int64            `json:"calls"`
	Dropped        int64            `json:"dropped"` // calls that are counted but not stored
	Sources        int              `json:"sources"`
	AcknowledgedBy string           `json:"acknowledgedBy"`
	ClosedBy       string           `json:"closedBy"`
	ClosedAt       int64            `json:"closedAt"`
	Verdict        string           `json:"verdict"`
	Note           string           `json:"note"`
	Alerts         []alert.Delivery `json:"alerts"`
}

const selectIncident = `SELECT incident.id, incident.sequence, decoy.name, decoy.id, guards,
	CASE WHEN closed_at = 0 THEN 'OPEN' ELSE 'CLOSED' END,
	opened_at, incident.last_at, incident.calls, incident.dropped, sources, acknowledged_by, closed_by, closed_at, verdict, note
	FROM incident JOIN decoy ON decoy.id = incident.decoy `

func (i *Incident) columns() []any {
	return []any{
		&i.ID, &i.Sequence, &i.Decoy, &i.DecoyID, store.JSON(&i.Guards), &i.State,
		&i.OpenedAt, &i.LastAt, &i.Calls, &i.Dropped, &i.Sources, &i.AcknowledgedBy, &i.ClosedBy, &i.ClosedAt, &i.Verdict, &i.Note,
	}
}

// Get returns one incident.
func Get(r store.Reader, id string) (Incident, error) {
	i, err := store.One(r, (*Incident).columns, selectIncident+`WHERE incident.id = $1`, id)
	if err != nil {
		return Incident{}, store.Or(err, ErrUnknown)
	}
	i.Alerts, err = alert.Of(r, id)
	return i, err
}

// List returns a page of incidents.
func List(r store.Reader, page store.Page) ([]Incident, error) {
	before, limit := page.Bounds()
	all, err := store.All(r, (*Incident).columns,
		selectIncident+`WHERE incident.sequence < $1 ORDER BY incident.sequence DESC LIMIT $2`, before, limit)
	for i := 0; i < len(all) && err == nil; i++ {
		all[i].Alerts, err = alert.Of(r, all[i].ID)
	}
	return all, err
}

// ListOpen returns the newest 50 open incidents, without their alerts.
func ListOpen(r store.Reader) ([]Incident, error) {
	return store.All(r, (*Incident).columns, selectIncident+`WHERE closed_at = 0 ORDER BY incident.sequence DESC LIMIT 50`)
}
