package labdesk

import (
	"context"
	"fmt"
	"time"

	"github.com/dungeonq/dungeonq/internal/base/database"
	"github.com/dungeonq/dungeonq/internal/desk"
	"github.com/dungeonq/dungeonq/internal/detect/incident"
	"github.com/dungeonq/dungeonq/internal/respond/approval"
)

// An OriginReader asks the lab's origin what it really holds, and returns that as a short text.
type OriginReader func(context.Context) (string, error)

// originTimeout bounds how long an origin that is down can delay an incident's page.
const originTimeout = time.Second

// defensePage shows the latest incident. Until there is one, it shows only the targets.
func defensePage(r *desk.Request) (any, error) {
	latest, err := incident.List(r.Reader(), database.Page{Limit: 1})
	if err != nil {
		return nil, fmt.Errorf("find the latest incident: %w", err)
	}
	if len(latest) > 0 {
		return desk.LoadIncidentView(r, latest[0])
	}
	targets, err := approval.Targets(r.Reader())
	if err != nil {
		return nil, fmt.Errorf("list the targets: %w", err)
	}
	return desk.IncidentView{Targets: targets}, nil
}

// originHolds returns the text to show beside what the Actor is told, or "" in a lab that has no origin.
func (l lab) originHolds(ctx context.Context) string {
	if l.readOrigin == nil {
		return ""
	}
	ctx, cancel := context.WithTimeout(ctx, originTimeout)
	defer cancel()
	holds, err := l.readOrigin(ctx)
	if err != nil {
		return "It is not answering."
	}
	return holds
}
