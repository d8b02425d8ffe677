package desk

import (
	"cmp"

	"github.com/dungeonq/dungeonq/internal/auth"
	"github.com/dungeonq/dungeonq/internal/govern"
	"github.com/dungeonq/dungeonq/internal/record"
	"github.com/dungeonq/dungeonq/internal/rehearsal"
)

var errNoRehearsal = record.Refuse(record.NotFound, "ASSISTANT_UNAVAILABLE", "The simulated assistant runs only in the assistant lab.")

type commandBody struct {
	Command string `json:"command"`
	File    []byte `json:"file"` // base64, so that the validator sees the file as it was saved
}

func (d *Desk) command(c *call, in commandBody) (rehearsal.Turn, error) {
	if d.Rehearsal == nil {
		return rehearsal.Turn{}, errNoRehearsal
	}
	// The assistant acts with its own token, so no transaction will check the member
	// again. They may have lost their role while the upload was arriving.
	if _, err := c.session.Authorize(c.read, auth.Apply); err != nil {
		return rehearsal.Turn{}, err
	}
	return d.Rehearsal.Do(c.ctx(), in.Command, in.File)
}

type assistantView struct {
	Turns   []rehearsal.Turn
	Request []record.Request // the one in hand, if any
	Targets []govern.Target
}

func (d *Desk) assistantPage(c *call) (any, error) {
	if d.Rehearsal == nil {
		return nil, errNoRehearsal
	}
	requests, errRequests := d.requests(c)
	targets, errTargets := d.targets(c)
	v := assistantView{Turns: d.Rehearsal.Turns(), Targets: targets.Targets}
	if len(requests.Requests) > 0 {
		v.Request = append(v.Request, rehearsal.Current(requests.Requests, func(r record.Request) record.State { return r.State }))
	}
	return v, cmp.Or(errRequests, errTargets)
}
