// Package ingest takes the webhooks of traps that people already have. It copies only the fields
// that it names, so a sender's admin link or an intruder's typed password is never stored.
package ingest

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/dungeonq/dungeonq/internal/audit/record"
	"github.com/dungeonq/dungeonq/internal/base/refusal"
	"github.com/dungeonq/dungeonq/internal/base/secret"
	"github.com/dungeonq/dungeonq/internal/base/web"
	"github.com/dungeonq/dungeonq/internal/edge"
)

// pathPrefix is followed by a decoy's token, since these senders can add no header.
const pathPrefix = "/hooks/"

const maxBody = 256 << 10

var errEvent = refusal.New(refusal.Invalid, "EVENT_INVALID", "The body is not an event of the kind that this address takes.")

// An Event is what another trap reports.
type Event struct {
	// IsGreeting means that nothing has happened, and the sender is only showing that it works.
	IsGreeting  bool
	Source      string // the address of whoever set the trap off, if it is known
	Description string
	Details     []byte // JSON
}

func (e Event) call() edge.Call { return edge.Call{Operation: e.Description, Arguments: e.Details} }

// A webhook takes one sender's events. It implements [edge.HTTPProtocol].
type webhook struct {
	parse func(body []byte) (Event, error)
}

// newKind returns the kind for a sender. The greeting is a body that parse takes as one.
func newKind(name, title, greeting string, parse func([]byte) (Event, error)) edge.Kind {
	return edge.Kind{
		Name: name, Title: title,
		NewCredential: edge.TokenCredential,
		URL:           func(base string, c edge.Credential) string { return base + pathPrefix + c.Secret.Reveal() },
		SelfTest: func(ctx context.Context, b edge.Bait, client *http.Client, _ secret.Value) error {
			return web.Client{HTTP: client, URL: b.URL}.Do(ctx, http.MethodPost, "", jsontext.Value(greeting), nil)
		},
		HTTP: webhook{parse},
	}
}

func (webhook) Name() string { return "ingest" }

func (webhook) Credential(r *http.Request) edge.Credential {
	token, ok := strings.CutPrefix(r.URL.Path, pathPrefix)
	if !ok {
		return edge.Credential{}
	}
	return edge.TokenCredential(secret.New(strings.TrimSuffix(token, "/")))
}

// NeedsCredential is false, so that to a stranger a wrong token is a path like any other.
func (webhook) NeedsCredential(string) bool { return false }

func (h webhook) Serve(w http.ResponseWriter, r *http.Request, req *edge.Request) bool {
	event, err := h.read(w, r)
	if err != nil {
		errRecord := req.Record(edge.Call{Operation: r.Method}, edge.Harmless, refusal.Code(err))
		if errRecord != nil {
			err = errRecord
		}
		return refuse(w, err)
	}
	significance, outcome := edge.Contact, record.OK
	switch {
	case event.IsGreeting && req.IsTest:
		significance, outcome = edge.Harmless, edge.TestOutcome
	case event.IsGreeting:
		significance, outcome = edge.Harmless, "GREETING"
	default: // The sender and its client are only the trap's.
		req.Source, req.Client = cmp.Or(event.Source, req.Source), ""
	}
	if err := req.Record(event.call(), significance, outcome); err != nil {
		return refuse(w, err)
	}
	web.Send(w, http.StatusOK, []byte("{}"))
	return true
}

// refuse sends an error and returns true, unless the decoy has been revoked. Its path is then like any other.
func refuse(w http.ResponseWriter, err error) (answered bool) {
	if errors.Is(err, web.ErrToken) {
		return false
	}
	web.Refuse(w, err)
	return true
}

// ReadCall implements [edge.CallReader], so that a proxy that sends the wrong Host does not lose a trap's report.
func (h webhook) ReadCall(w http.ResponseWriter, r *http.Request) edge.Call {
	event, err := h.read(w, r)
	if err != nil {
		return edge.Call{Operation: r.Method}
	}
	return event.call()
}

func (h webhook) read(w http.ResponseWriter, r *http.Request) (Event, error) {
	body, err := web.Body(w, r, maxBody)
	if err != nil {
		return Event{}, err
	}
	if r.Method != http.MethodPost {
		return Event{}, errEvent
	}
	return h.parse(body)
}
