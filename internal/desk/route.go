package desk

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/dungeonq/dungeonq/internal/auth"
	"github.com/dungeonq/dungeonq/internal/canon"
	"github.com/dungeonq/dungeonq/internal/record"
	"github.com/dungeonq/dungeonq/internal/schema"
	"github.com/dungeonq/dungeonq/internal/store"
	"github.com/dungeonq/dungeonq/internal/web"
)

var errBody = record.Refuse(record.Invalid, "BODY_INVALID", "The request body is not what this route takes.")

// A Route is one operation of the Owner API.
type Route struct {
	Method, Path string
	Summary      string
	Right        auth.Right           // zero if anyone may call it
	Query        []string             // the parameters that it reads, besides those of paging
	In, Out      func() schema.Schema // of its JSON bodies; In is nil for a GET
	serve        func(*call) (any, error)
}

const anyone auth.Right = 0

// A call is one request, with whoever made it.
type call struct {
	*http.Request
	w       http.ResponseWriter
	read    store.Reader
	session auth.Session // on a member's route
	agent   auth.Agent   // on an Observer's route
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

func get[Out any](path string, right auth.Right, fn func(*call) (Out, error), summary string, query ...string) Route {
	return Route{Method: http.MethodGet, Path: path, Summary: summary, Right: right, Query: query, Out: schema.Of[Out], serve: from(fn)}
}

func post[In, Out any](path string, right auth.Right, fn func(*call, In) (Out, error), summary string) Route {
	limit := int64(maxBody)
	if right == anyone {
		limit = maxOpenBody
	}
	serve := func(c *call) (any, error) {
		body, err := web.Body(c.w, c.Request, limit)
		if err != nil {
			return nil, err
		}
		var in In
		if len(body) > 0 {
			if err := json.Unmarshal(body, &in, json.RejectUnknownMembers(true)); err != nil {
				return nil, errBody.Saying("The request body is not what this route takes: %s.", canon.Explain(err))
			}
		}
		return fn(c, in)
	}
	return Route{Method: http.MethodPost, Path: path, Summary: summary, Right: right, In: schema.Of[In], Out: schema.Of[Out], serve: serve}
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

// more tells where a list goes on.
type more struct {
	Next int64 `json:"next,omitzero"` // give it as ?before= for older items
}

func after[T any](c *call, items []T, sequence func(T) int64) more {
	if _, limit := c.page().Bounds(); len(items) < limit {
		return more{}
	}
	return more{sequence(items[len(items)-1])}
}
