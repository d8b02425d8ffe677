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
	incidents, errIncidents := incident.ListOpen(c.read)
	requests, errRequests := govern.Unfinished(c.read, d.DB.Now())
	targets, errTargets := govern.Targets(c.read)
	observers, errObservers := observer.Statuses(c.read, d.DB.Now())
	return homeView{incidents, requests, targets, observers}, cmp.Or(errIncidents, errRequests, errTargets, errObservers)
}
