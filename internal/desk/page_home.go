package desk

import (
	"cmp"

	"github.com/dungeonq/dungeonq/internal/decoy"
	"github.com/dungeonq/dungeonq/internal/govern"
	"github.com/dungeonq/dungeonq/internal/incident"
	"github.com/dungeonq/dungeonq/internal/observer"
	"github.com/dungeonq/dungeonq/internal/record"
	"github.com/dungeonq/dungeonq/internal/store"
)

// homeView is whatever needs a person.
type homeView struct {
	Incidents []incident.Incident
	Requests  []record.Request
	Targets   []govern.Target
	Observers []observer.Status
	Planted   bool // any decoy at all
}

func (d *Desk) home(c *call) (any, error) {
	incidents, errIncidents := incident.ListOpen(c.read)
	requests, errRequests := govern.Unfinished(c.read, d.DB.Now())
	targets, errTargets := govern.Targets(c.read)
	observers, errObservers := observer.Statuses(c.read, d.DB.Now())
	decoys, errDecoys := decoy.List(c.read, store.Page{Limit: 1})
	return homeView{incidents, requests, targets, observers, len(decoys) > 0},
		cmp.Or(errIncidents, errRequests, errTargets, errObservers, errDecoys)
}
