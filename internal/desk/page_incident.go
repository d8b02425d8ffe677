package desk

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/dungeonq/dungeonq/internal/alert"
	"github.com/dungeonq/dungeonq/internal/decoy"
	"github.com/dungeonq/dungeonq/internal/govern"
	"github.com/dungeonq/dungeonq/internal/incident"
	"github.com/dungeonq/dungeonq/internal/journal"
	"github.com/dungeonq/dungeonq/internal/observer"
	"github.com/dungeonq/dungeonq/internal/record"
	"github.com/dungeonq/dungeonq/internal/store"
	"github.com/dungeonq/dungeonq/internal/world"
)

// incidentView is the page that a responder works on.
type incidentView struct {
	Incident    *incident.Incident // nil while there has been none
	Decoy       decoy.Decoy
	World       *world.State
	Told, Truth string           // what the world says, and what the origin does
	Served      []jsontext.Value // the latest view, and the reader's reply once it is open
	Sources     []string
	Targets     []govern.Target
	Requests    []record.Request
	Calls       []incident.Call
	Timeline    []record.Event
	Observers   []observer.Status
	Verdicts    []string
}

func (d *Desk) latestIncident(c *call) (any, error) {
	latest, err := incident.List(c.read, store.Page{Limit: 1})
	if err != nil {
		return nil, err
	}
	if len(latest) > 0 {
		return d.viewIncident(c, latest[0])
	}
	var v incidentView
	v.Targets, err = govern.Targets(c.read)
	return v, err
}

func (d *Desk) incidentPage(c *call) (any, error) {
	i, err := incident.Get(c.read, c.id())
	if err != nil {
		return nil, err
	}
	return d.viewIncident(c, i)
}

func (d *Desk) viewIncident(c *call, i incident.Incident) (v incidentView, err error) {
	v = incidentView{Incident: &i, Verdicts: incident.Verdicts}
	if v.Decoy, err = decoy.Get(c.read, i.DecoyID); err != nil {
		return v, err
	}
	if v.Calls, err = incident.Calls(c.read, i.ID, store.Page{Limit: 15}); err != nil {
		return v, err
	}
	if v.Sources, err = incident.Sources(c.read, i.ID, 5); err != nil {
		return v, err
	}
	if v.Decoy.Kind == decoy.MCP {
		if err := d.viewWorld(c, &v); err != nil {
			return v, err
		}
	}
	if v.Targets, err = govern.Targets(c.read); err != nil {
		return v, err
	}
	if v.Requests, err = govern.List(c.read, i.ID, store.Page{}, d.DB.Now()); err != nil {
		return v, err
	}
	v.Targets = slices.DeleteFunc(v.Targets, func(t govern.Target) bool {
		return !slices.Contains(v.Decoy.Guards, t.Name) &&
			!slices.ContainsFunc(v.Requests, func(r record.Request) bool { return r.Target == t.Name })
	})
	slices.SortStableFunc(v.Requests, func(a, b record.Request) int { return urgency(a.State) - urgency(b.State) })
	if v.Timeline, err = journal.Timeline(c.read, i.ID, store.Page{Limit: 30}); err != nil {
		return v, err
	}
	v.Observers, err = observer.Statuses(c.read, d.DB.Now())
	return v, err
}

func (d *Desk) viewWorld(c *call, v *incidentView) (err error) {
	revision := v.Decoy.Revision
	if v.Incident.State == incident.Closed && len(v.Calls) > 0 { // the world may have gone on since
		revision = slices.MaxFunc(v.Calls, func(a, b incident.Call) int { return a.Revision - b.Revision }).Revision
	}
	if v.World, err = v.Decoy.At(c.read, revision); err != nil {
		return err
	}
	if p := d.Presentations[v.Decoy.Theme]; p != nil {
		v.Told, v.Served = p.Told(v.World), []jsontext.Value{p.View(v.World)}
		if read, err := p.Read(v.World, v.World.Credential()); err == nil {
			v.Served = append(v.Served, read)
		}
	}
	if d.Truth != nil {
		asking, cancel := context.WithTimeout(c.ctx(), time.Second)
		defer cancel()
		if v.Truth, err = d.Truth(asking); err != nil {
			v.Truth = "It is not answering."
		}
	}
	return nil
}

// urgency puts first what most needs a person.
func urgency(s record.State) int {
	return slices.Index([]record.State{
		record.Unknown, record.Claimed, record.Approved, record.AwaitingHuman, record.Expired,
		record.Completed, record.NotApplied, record.Abandoned, record.Denied, record.Fenced,
	}, s)
}

// Waiting reports whether a target has a request of this incident that is not over.
func (v incidentView) Waiting(target string) bool {
	return slices.ContainsFunc(v.Requests, func(r record.Request) bool {
		return r.Target == target && urgency(r.State) < urgency(record.Completed)
	})
}

// A stage is one link of the chain from contact to proof, as the page's top line shows it.
type stage struct{ Name, Tone, Detail string }

// Stages follows the request that most needs a person.
func (v incidentView) Stages() []stage {
	told := stage{"Alert", "bad", "no channel"}
	for _, a := range v.Incident.Alerts {
		switch {
		case a.State == alert.Pending && told.Tone != "good":
			told = stage{"Alert", "wait", "pending"}
		case a.State == alert.Failed && told.Tone == "bad":
			told.Detail = "failed"
		case a.State != alert.Pending && a.State != alert.Failed:
			told = stage{"Alert", "good", strings.ToLower(string(a.State))}
		}
	}
	stages := []stage{{"Contact", "good", "recorded"}, told}
	if len(v.Requests) == 0 {
		return stages
	}
	approval := stage{"Approval", "good", "given"}
	effect := stage{"Execution", "calm", "not started"}
	proof := stage{"Proof", "calm", "none yet"}
	switch state := v.Requests[0].State; state {
	case record.AwaitingHuman:
		approval = stage{"Approval", "wait", "needed"}
	case record.Expired:
		approval = stage{"Approval", "wait", "expired"}
	case record.Denied, record.Fenced:
		approval = stage{"Approval", "calm", strings.ToLower(string(state))}
	case record.Approved:
		effect = stage{"Execution", "wait", "ready"}
	case record.Claimed:
		effect = stage{"Execution", "wait", "running"}
	case record.Completed:
		effect, proof = stage{"Execution", "good", "done"}, stage{"Proof", "good", "signed"}
	default:
		effect = stage{"Execution", "bad", strings.ToLower(string(state))}
	}
	return append(stages, approval, effect, proof)
}
