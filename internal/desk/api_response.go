package desk

import (
	"context"

	"github.com/dungeonq/dungeonq/internal/auth"
	"github.com/dungeonq/dungeonq/internal/canon"
	"github.com/dungeonq/dungeonq/internal/govern"
	"github.com/dungeonq/dungeonq/internal/incident"
	"github.com/dungeonq/dungeonq/internal/record"
)

// more tells where a list goes on.
type more struct {
	Next int64 `json:"next,omitzero"` // give it as ?before= for older items
}

func after[T any](c *call, items []T, sequence func(T) int64) more {
	if _, limit := c.page().Bounds(); len(items) < limit {
		return more{}
	}
	return more{sequence(items[len(items)-1])}
}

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

func (d *Desk) assess(do func(context.Context, auth.Caller, string, incident.Assessment) error) func(*call, incident.Assessment) (incident.Incident, error) {
	return func(c *call, in incident.Assessment) (incident.Incident, error) {
		if err := do(c.ctx(), c.session, c.id(), in); err != nil {
			return incident.Incident{}, err
		}
		return d.incident(c)
	}
}

type targetList struct {
	Targets []govern.Target `json:"targets"`
}

func (*Desk) targets(c *call) (targetList, error) {
	all, err := govern.Targets(c.read)
	return targetList{all}, err
}

type requestList struct {
	Requests []record.Request `json:"requests"`
	more
}

func (d *Desk) requests(c *call) (requestList, error) {
	all, err := govern.List(c.read, canon.Clip(c.URL.Query().Get("incidentId"), 200), c.page(), d.DB.Now())
	return requestList{all, after(c, all, func(r record.Request) int64 { return r.Sequence })}, err
}

func (d *Desk) request(c *call) (record.Request, error) {
	return govern.Get(c.read, c.id(), d.DB.Now())
}

func (d *Desk) propose(c *call, in govern.Proposal) (record.Request, error) {
	return d.Control.Propose(c.ctx(), c.session, in)
}

// A decision is fresh authentication for one manifest.
type decision struct {
	ManifestDigest string `json:"manifestDigest"`
	auth.Proof
}

// decide asks whether the move could succeed, has the person prove themselves for that digest, and makes it.
func (d *Desk) decide(possible func(context.Context, auth.Session, string, string) error,
	do func(context.Context, auth.Fresh, string, string) (record.Request, error),
) func(*call, decision) (record.Request, error) {
	return func(c *call, in decision) (record.Request, error) {
		if err := possible(c.ctx(), c.session, c.id(), in.ManifestDigest); err != nil {
			return record.Request{}, err
		}
		fresh, err := d.People.Reauthenticate(c.ctx(), c.session, in.Proof, in.ManifestDigest)
		if err != nil {
			return record.Request{}, err
		}
		c.takeTime()
		return do(c.ctx(), fresh, c.id(), in.ManifestDigest)
	}
}

func move(do func(context.Context, auth.Caller, string) (record.Request, error)) func(*call, none) (record.Request, error) {
	return func(c *call, _ none) (record.Request, error) {
		c.takeTime()
		return do(c.ctx(), c.session, c.id())
	}
}
