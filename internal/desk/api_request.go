package desk

import (
	"context"

	"github.com/dungeonq/dungeonq/internal/auth"
	"github.com/dungeonq/dungeonq/internal/canon"
	"github.com/dungeonq/dungeonq/internal/govern"
	"github.com/dungeonq/dungeonq/internal/record"
)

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
