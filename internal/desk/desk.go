// Package desk is where people work: the Owner API and the pages over it. It
// is the same in the labs and on a live server.
package desk

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/dungeonq/dungeonq/internal/alert"
	"github.com/dungeonq/dungeonq/internal/auth"
	"github.com/dungeonq/dungeonq/internal/canon"
	"github.com/dungeonq/dungeonq/internal/govern"
	"github.com/dungeonq/dungeonq/internal/journal"
	"github.com/dungeonq/dungeonq/internal/plant"
	"github.com/dungeonq/dungeonq/internal/record"
	"github.com/dungeonq/dungeonq/internal/rehearsal"
	"github.com/dungeonq/dungeonq/internal/schema"
	"github.com/dungeonq/dungeonq/internal/secret"
	"github.com/dungeonq/dungeonq/internal/store"
	"github.com/dungeonq/dungeonq/internal/theme"
	"github.com/dungeonq/dungeonq/internal/web"
)

const (
	apiRoot     = "/api/v1"
	maxBody     = 4 << 20  // an inventory, in base64
	maxOpenBody = 16 << 10 // on a route that a stranger can call
)

var errBody = record.Refuse(record.Invalid, "BODY_INVALID", "The request body is not what this route takes.")

// A Desk serves one installation's people.
type Desk struct {
	Installation  journal.Installation
	DB            *store.DB
	Notary        journal.Notary
	People        *auth.People
	Control       *govern.Control
	Site          web.Site
	Planter       *plant.Planter // nil where no decoy listener runs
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
	mux.HandleFunc("/", web.NotFound)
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

// A Route is one operation of the Owner API.
type Route struct {
	Method, Path string
	Right        auth.Right           // zero if anyone may call it
	In, Out      func() schema.Schema // of its JSON bodies; In is nil for a GET
	serve        func(*call) (any, error)
}

// A call is one request, with whoever made it.
type call struct {
	*http.Request
	w       http.ResponseWriter
	read    store.Reader
	session auth.Session
	name    string
}

func (c *call) ctx() context.Context { return c.Context() }

// takeTime lifts the listener's deadlines for work that a member may have to wait for.
func (c *call) takeTime() {
	controller, deadline := http.NewResponseController(c.w), time.Now().Add(time.Hour)
	_ = errors.Join(controller.SetReadDeadline(deadline), controller.SetWriteDeadline(deadline)) // at worst the usual ones stand
}

func (c *call) id() string { return canon.Clip(c.PathValue("id"), 200) }

func (c *call) number(name string) int64 {
	n, _ := strconv.ParseInt(c.URL.Query().Get(name), 10, 64) // anything else asks for the default
	return n
}

func (c *call) page() store.Page {
	return store.Page{Before: c.number("before"), Limit: int(c.number("limit"))}
}

func get[Out any](path string, right auth.Right, fn func(*call) (Out, error)) Route {
	return Route{Method: http.MethodGet, Path: path, Right: right, Out: schema.Of[Out], serve: func(c *call) (any, error) { return fn(c) }}
}

func post[In, Out any](path string, right auth.Right, fn func(*call, In) (Out, error)) Route {
	return Route{Method: http.MethodPost, Path: path, Right: right, In: schema.Of[In], Out: schema.Of[Out], serve: func(c *call) (any, error) {
		var in In
		limit := int64(maxBody)
		if right == 0 {
			limit = maxOpenBody
		}
		body, err := web.Body(c.w, c.Request, limit)
		if err != nil {
			return nil, err
		}
		if len(body) > 0 {
			if err := json.Unmarshal(body, &in, json.RejectUnknownMembers(true)); err != nil {
				return nil, errBody.Saying("The request body is not what this route takes: %s.", canon.Explain(err))
			}
		}
		return fn(c, in)
	}}
}

// none is an empty body or reply.
type none struct{}

func (d *Desk) api(route Route) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		c, err := d.admit(w, r, route.Right, true)
		var reply any
		if err == nil {
			reply, err = route.serve(c)
		}
		if err != nil {
			web.Refuse(w, err)
			return
		}
		if file, ok := reply.(download); ok {
			file.send(c)
			return
		}
		web.Send(w, http.StatusOK, canon.JSON(reply))
	}
}

// admit finds the caller and checks the right. Whatever writes checks it again in its transaction.
func (d *Desk) admit(w http.ResponseWriter, r *http.Request, right auth.Right, active bool) (c *call, err error) {
	c = &call{Request: r, w: w, read: d.DB.Read(r.Context())}
	switch right {
	case 0:
	case auth.Witness:
		c.name, err = auth.Bearer(web.Bearer(r)).Authorize(c.read, right)
	default:
		if c.session, err = d.People.Session(r.Context(), d.cookie(r, "session"), active); err == nil {
			c.name, err = c.session.Authorize(c.read, right)
		}
	}
	return c, err
}

// cookieName differs between installations because cookies ignore ports, and two labs may share a host.
func (d *Desk) cookieName(purpose string) string {
	return "__Host-" + purpose + strings.TrimPrefix(d.Installation.ID, "installation")
}

func (d *Desk) cookie(r *http.Request, purpose string) secret.Value {
	c, err := r.Cookie(d.cookieName(purpose))
	if err != nil {
		return secret.Value{}
	}
	return secret.New(c.Value)
}

// setCookie is Lax so that a link in an alert opens signed in. No GET changes anything.
func (d *Desk) setCookie(w http.ResponseWriter, purpose string, value secret.Value, maxAge int) {
	http.SetCookie(w, &http.Cookie{
		Name: d.cookieName(purpose), Value: value.Reveal(), Path: "/", MaxAge: maxAge, Secure: true, HttpOnly: true, SameSite: http.SameSiteLaxMode,
	})
}
