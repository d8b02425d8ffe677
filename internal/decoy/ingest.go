package decoy

import (
	"cmp"
	"net/http"

	"github.com/dungeonq/dungeonq/internal/incident"
	"github.com/dungeonq/dungeonq/internal/record"
	"github.com/dungeonq/dungeonq/internal/secret"
	"github.com/dungeonq/dungeonq/internal/store"
)

// An Event is what another trap reports.
type Event struct {
	Greeting bool   // the sender is only saying that it works
	Source   string // who set the trap off, if it knows
	What     string
	Details  []byte
}

// Ingest records the event that read finds in a request. Unless it is a greeting, it is a use of the decoy.
// A token that takes no events gets [web.ErrToken].
func (s *Service) Ingest(r *http.Request, token secret.Value, read func(Kind) (Event, error)) error {
	v, err := s.admit(r, token, "ingest")
	if err != nil {
		return err
	}
	if v.decoy.Kind != Canarytokens && v.decoy.Kind != OpenCanary {
		return v.misplaced(r.Method + " " + r.URL.Path)
	}
	e, err := read(v.decoy.Kind)
	if err = cmp.Or(s.site.Admit(r), err); err != nil || e.Greeting {
		outcome := cmp.Or(record.Code(err), "GREETING")
		if v.test {
			outcome = Tested
		}
		call := v.call(cmp.Or(e.What, r.Method), "", e.Details)
		call.Outcome = outcome
		return cmp.Or(v.commit(call, func(*store.Tx, *incident.Post, *incident.Call) error { return nil }), err)
	}
	v.from.Source, v.from.Client = cmp.Or(e.Source, v.from.Source), "" // the client is only the trap
	return v.commit(v.call(e.What, "", e.Details), func(tx *store.Tx, p *incident.Post, call *incident.Call) error {
		if p.Incident == "" {
			s.book.Open(tx, p, incident.Contact{Call: *call})
		}
		call.Incident = p.Incident
		return nil
	})
}
