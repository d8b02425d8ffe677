package server

import (
	"context"

	"github.com/dungeonq/dungeonq/internal/desk"
	"github.com/dungeonq/dungeonq/internal/detect/recorder"
	"github.com/dungeonq/dungeonq/internal/edge"
	"github.com/dungeonq/dungeonq/internal/edge/maze"
	"github.com/dungeonq/dungeonq/internal/respond/assistant"
)

// listen gives each listener its own handler. No route of the Owner's is on any other.
func (s *Server) listen(ctx context.Context, p Plan) error {
	presentations, err := s.presentations(ctx)
	if err != nil {
		return err
	}
	records := recorder.New(s.DB, s.tracker)
	s.gateway = edge.NewGateway(records, maze.Behaviours(presentations), s.planter.IsTest)
	var extension desk.Extension
	if p.ExtendDesk != nil {
		extension = p.ExtendDesk(s)
	}
	d := desk.New(desk.Dependencies{
		Installation: s.Installation.Installation, DB: s.DB, Checkpointer: s.Checkpointer,
		Auth: s.Auth, Approvals: s.Approvals, Planter: s.planter, URL: s.owner.public(), Site: p.Owner.Site,
		Presentations: presentations, Metrics: s.metrics(s.gateway, records),
	}, extension)
	s.serve(s.owner, d.Handler())
	s.serveDecoys()
	for _, extra := range p.ExtraListeners {
		s.serve(s.extra[extra.Name], extra.Handler(s))
	}
	s.serve(s.assistants, assistant.NewService(s.Profile, s.Ring.Public(), p.Assistant.Site, s.authenticateAssistant, p.ExtendAssistant))
	return s.startObserver(ctx, p.Program, d.ObserverHandler())
}
