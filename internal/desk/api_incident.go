package desk

import (
	"context"

	"github.com/dungeonq/dungeonq/internal/auth"
	"github.com/dungeonq/dungeonq/internal/incident"
)

type incidentList struct {
	Incidents []incident.Incident `json:"incidents"`
	more
}

func (*Desk) incidents(c *call) (incidentList, error) {
	all, err := incident.List(c.read, c.page())
	return incidentList{all, after(c, all, func(i incident.Incident) int64 { return i.Sequence })}, err
}

func (*Desk) incident(c *call) (incident.Incident, error) { return incident.Get(c.read, c.id()) }

type callList struct {
	Calls []incident.Call `json:"calls"`
	more
}

func callsOf(c *call, scope string) (callList, error) {
	all, err := incident.Calls(c.read, scope, c.page())
	return callList{all, after(c, all, func(c incident.Call) int64 { return c.Position })}, err
}

func (*Desk) calls(c *call) (callList, error) {
	i, err := incident.Get(c.read, c.id())
	if err != nil {
		return callList{}, err
	}
	return callsOf(c, i.ID)
}

func (d *Desk) assess(
	do func(context.Context, auth.Caller, string, incident.Assessment) error,
) func(*call, incident.Assessment) (incident.Incident, error) {
	return func(c *call, in incident.Assessment) (incident.Incident, error) {
		if err := do(c.ctx(), c.session, c.id(), in); err != nil {
			return incident.Incident{}, err
		}
		return d.incident(c)
	}
}
