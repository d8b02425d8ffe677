package server

import (
	"cmp"
	"context"
	"slices"

	"github.com/dungeonq/dungeonq/internal/assistant"
	"github.com/dungeonq/dungeonq/internal/auth"
	"github.com/dungeonq/dungeonq/internal/canon"
	"github.com/dungeonq/dungeonq/internal/govern"
	"github.com/dungeonq/dungeonq/internal/incident"
	"github.com/dungeonq/dungeonq/internal/record"
	"github.com/dungeonq/dungeonq/internal/secret"
	"github.com/dungeonq/dungeonq/internal/store"
	"github.com/dungeonq/dungeonq/internal/web"
)

// assistantSession is the narrow door between an assistant and the request machine.
type assistantSession struct {
	*Server
	agent  auth.Agent
	tenant string
}

// RehearsalToken is the token of the lab's assistant.
func (s *Server) RehearsalToken() secret.Value { return s.Ring.Token("assistant", "lab") }

func (s *Server) assistantService(tenant string, site web.Site) *assistant.Service {
	return &assistant.Service{Profile: s.Profile, Site: site, Key: s.Ring.Public(),
		Admit: func(ctx context.Context, token secret.Value) (assistant.Session, error) {
			agent := auth.Bearer(token)
			_, err := agent.Authorize(s.DB.Read(ctx), auth.Ask)
			return assistantSession{s, agent, cmp.Or(tenant, s.ID)}, err
		}}
}

func (a assistantSession) Status(ctx context.Context) (assistant.Status, error) {
	read, now := a.DB.Read(ctx), a.DB.Now()
	status := assistant.Status{
		Profile: a.Profile, TenantID: a.tenant, ServerNow: now.UnixMilli(), VerificationKey: record.Publish(a.Ring.Public()),
	}
	targets, errTargets := govern.Targets(read)
	open, errIncidents := incident.ListOpen(read)
	requests, errRequests := govern.List(read, "", store.Page{Limit: 100}, now)
	for _, t := range targets {
		status.Assets = append(status.Assets, assistant.Asset{ID: t.Name, Version: t.Generation, State: t.State})
	}
	for _, i := range open {
		for _, t := range targets {
			if slices.Contains(i.Guards, t.Name) {
				status.Observations = append(status.Observations,
					assistant.Observation{ID: i.ID, Asset: t.Name, Version: t.Generation, ObservedAt: i.OpenedAt})
			}
		}
	}
	for _, i := range open[:min(len(open), 10)] {
		calls, err := incident.Calls(read, i.ID, store.Page{Limit: 5})
		shown := assistant.Incident{ID: i.ID, Decoy: i.Decoy, Calls: i.Calls, Warning: assistant.Warning}
		for _, c := range calls {
			shown.Untrusted = append(shown.Untrusted, assistant.UntrustedCall{
				At: c.At, Source: c.Source, Outcome: c.Outcome,
				Client: canon.Printable(c.Client), Tool: canon.Printable(c.Tool), Arguments: canon.Printable(canon.Clip(c.Arguments, 200)),
			})
		}
		errIncidents = cmp.Or(errIncidents, err)
		if a.Profile == record.Live {
			status.Incidents = append(status.Incidents, shown)
		}
	}
	for _, r := range requests {
		status.Responses = append(status.Responses, r.Response())
	}
	return status, cmp.Or(errTargets, errIncidents, errRequests)
}

func (a assistantSession) Request(ctx context.Context, ask assistant.Ask) (record.Request, error) {
	return a.Control.Propose(ctx, a.agent, govern.Proposal{
		Target: ask.AssetID, IncidentID: ask.EventID, Exactly: &govern.Exactly{ID: ask.RequestID, Generation: ask.ExpectedVersion},
	})
}

func (a assistantSession) Apply(ctx context.Context, id string) (record.Request, error) {
	return a.Control.Apply(ctx, a.agent, id)
}

func (a assistantSession) Get(ctx context.Context, id string) (record.Request, error) {
	return govern.Get(a.DB.Read(ctx), id, a.DB.Now())
}
