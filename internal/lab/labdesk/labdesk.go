// Package labdesk holds what the labs add to the desk: the /defense and /assistant pages, the routes
// behind them, and the badge and hints that mark a desk as a lab's.
package labdesk

import (
	"embed"
	"html/template"

	"github.com/dungeonq/dungeonq/internal/base/refusal"
	"github.com/dungeonq/dungeonq/internal/desk"
	"github.com/dungeonq/dungeonq/internal/desk/auth"
	"github.com/dungeonq/dungeonq/internal/lab/rehearsal"
	"github.com/dungeonq/dungeonq/internal/lab/sink"
)

//go:embed pages
var templates embed.FS

// A lab is what the pages and routes work with. Both labs serve all of them, and link only to their own page.
type lab struct {
	alerts     sink.Dir
	readOrigin OriginReader         // nil in the assistant lab
	assistant  *rehearsal.Assistant // nil in the defense lab
}

// Defense returns the defense lab's additions to the desk.
func Defense(alerts sink.Dir, readOrigin OriginReader) desk.Extension {
	return lab{alerts: alerts, readOrigin: readOrigin}.extension(desk.Link{Path: "/defense", Title: "Defense"})
}

// Assistant returns the assistant lab's additions to the desk.
func Assistant(alerts sink.Dir, assistant *rehearsal.Assistant) desk.Extension {
	return lab{alerts: alerts, assistant: assistant}.extension(desk.Link{Path: "/assistant", Title: "Assistant"})
}

// Routes describes the routes that a lab adds to the Owner API, for documentation and tests.
func Routes() []desk.Route { return lab{}.routes() }

func (l lab) extension(ownPage desk.Link) desk.Extension {
	return desk.Extension{
		Routes: l.routes(),
		Pages: []desk.Page{
			{Path: "/defense", Title: "Defense", Template: "defense", Load: defensePage},
			{Path: "/assistant", Title: "Assistant", Template: "assistant", Load: l.assistantPage},
		},
		Navigation: []desk.Link{ownPage},
		Templates:  templates,
		Funcs:      template.FuncMap{"originHolds": l.originHolds},
	}
}

func (l lab) routes() []desk.Route {
	return []desk.Route{
		desk.Get("/alerts/{id}/receipt", auth.Read, l.getReceipt, "Read an alert back from a lab's sink"),
		desk.Post("/assistant/commands", auth.Apply, l.runCommand, "Give the lab's scripted assistant a command"),
	}
}

var errNoReceipt = refusal.New(refusal.NotFound, "RECEIPT_NOT_FOUND",
	"The local sink has no valid receipt for this alert. Check the alert's id, and that it has been delivered.")

// getReceipt reads the sink itself, and not the database's record of the delivery.
func (l lab) getReceipt(r *desk.Request) (sink.Receipt, error) {
	receipt, err := l.alerts.Receipt(r.ID())
	if err != nil {
		return sink.Receipt{}, errNoReceipt
	}
	return receipt, nil
}
