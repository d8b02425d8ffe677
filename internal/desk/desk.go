// Package desk is where people work: the Owner API and the pages over it. It
// is the same in the labs and on a live server.
package desk

import (
	"context"
	"net/http"
	"sync"

	"github.com/dungeonq/dungeonq/internal/alert"
	"github.com/dungeonq/dungeonq/internal/auth"
	"github.com/dungeonq/dungeonq/internal/govern"
	"github.com/dungeonq/dungeonq/internal/journal"
	"github.com/dungeonq/dungeonq/internal/plant"
	"github.com/dungeonq/dungeonq/internal/rehearsal"
	"github.com/dungeonq/dungeonq/internal/store"
	"github.com/dungeonq/dungeonq/internal/theme"
	"github.com/dungeonq/dungeonq/internal/web"
)

const (
	apiRoot     = "/api/v1"
	maxBody     = 4 << 20  // an inventory, in base64
	maxOpenBody = 16 << 10 // on a route that a stranger can call
)

// A Desk serves one installation's people.
type Desk struct {
	Installation  journal.Installation
	DB            *store.DB
	Notary        journal.Notary
	People        *auth.People
	Control       *govern.Control
	URL           string // as members reach it
	Site          web.Site
	Planter       plant.Planter
	Metrics       http.Handler
	Presentations map[string]theme.Presentation

	// A lab's only.
	Rehearsal *rehearsal.Assistant
	Sink      alert.Sink
	Truth     func(context.Context) (string, error)

	previews sync.Map
}

// Handler serves the API and the pages.
func (d *Desk) Handler() http.Handler {
	mux := http.NewServeMux()
	for _, r := range d.Routes() {
		mux.HandleFunc(r.Method+" "+apiRoot+r.Path, d.api(r))
	}
	d.pages(mux)
	mux.HandleFunc("GET /metrics", d.metrics)
	mux.HandleFunc("/", d.notFound)
	origins := http.NewCrossOriginProtection()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/healthz" { // a load balancer asks by address
			d.health(w, r)
		} else if err := d.Site.Admit(r); err != nil {
			web.Refuse(w, err)
		} else if origins.Check(r) != nil {
			web.Refuse(w, web.ErrCrossSite)
		} else {
			mux.ServeHTTP(w, r)
		}
	})
}

// ObserverHandler serves only what an Observer's token may call.
func (d *Desk) ObserverHandler() http.Handler {
	mux := http.NewServeMux()
	for _, r := range d.Routes() {
		if r.Right == auth.Witness {
			mux.HandleFunc(r.Method+" "+apiRoot+r.Path, d.api(r))
		}
	}
	return mux
}
