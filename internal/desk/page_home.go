package desk

import (
	"cmp"

	"github.com/dungeonq/dungeonq/internal/govern"
	"github.com/dungeonq/dungeonq/internal/incident"
	"github.com/dungeonq/dungeonq/internal/observer"
	"github.com/dungeonq/dungeonq/internal/record"
)

// homeView is whatever needs a person.
type homeView struct {
	Incidents []incident.Incident
	Requests  []record.Request
	Targets   []govern.Target
	Observers []observer.Status
}

func (d *Desk) home(c *call) (any, error) {
	var v homeView
	var errs [4]error
	v.Incidents, errs[0] = incident.ListOpen(c.read)
	v.Requests, errs[1] = govern.Unfinished(c.read, d.DB.Now())
	v.Targets, errs[2] = govern.Targets(c.read)
	v.Observers, errs[3] = observer.Statuses(c.read, d.DB.Now())
	return v, cmp.Or(errs[:]...)
}
