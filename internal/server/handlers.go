package server

import (
	"context"
	"maps"
	"net/http"

	"github.com/dungeonq/dungeonq/internal/decoy"
	"github.com/dungeonq/dungeonq/internal/desk"
	"github.com/dungeonq/dungeonq/internal/ingest"
	"github.com/dungeonq/dungeonq/internal/mcpclient"
	"github.com/dungeonq/dungeonq/internal/plant"
	"github.com/dungeonq/dungeonq/internal/rehearsal"
	"github.com/dungeonq/dungeonq/internal/theme"
	"github.com/dungeonq/dungeonq/internal/web"
)

// listen gives each listener its own handler. No route of the Owner's is on any other.
func (s *Server) listen(ctx context.Context, p Plan) error {
	themes, err := plant.Themes(s.DB.Read(ctx))
	if err != nil {
		return err
	}
	presentations := map[string]theme.Presentation{}
	maps.Copy(presentations, p.Presentations)
	for name, t := range themes {
		presentations[name] = theme.Planted(t, s.ID)
	}
	var site web.Site
	if s.decoys != nil {
		site = s.decoys.Site
	}
	decoys := decoy.NewService(s.DB, s.Book, site, presentations)
	decoys.IsTest = s.Planter.IsTest
	d := &desk.Desk{
		Installation: s.Installation.Installation, DB: s.DB, Notary: s.Notary,
		People: s.People, Control: s.Control, Planter: s.Planter, URL: s.owner.public(), Site: p.Owner.Site,
		Presentations: presentations, Metrics: s.metrics(decoys), Sink: p.Sink, Truth: p.Truth,
	}
	if p.Rehearsal != nil {
		d.Rehearsal = &rehearsal.Assistant{
			Pack:     p.Rehearsal,
			Endpoint: mcpclient.Options{URL: s.assistants.url() + "/mcp", Token: s.RehearsalToken(), Name: "simulated-assistant"},
		}
	}
	s.serve(s.owner, d.Handler())
	s.serve(s.decoys, ingest.Handler(decoys, decoys.Handler(http.HandlerFunc(web.NotFound))))
	s.serve(s.actor, decoys.Handler(p.ActorPages))
	s.serve(s.assistants, s.assistantService(p.Tenant, p.Assistant.Site).Handler())
	return s.startObserver(ctx, p.Program, d.ObserverHandler())
}
