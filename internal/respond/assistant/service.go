// Package assistant is the MCP server for the defender's own agent.
//
// An assistant can look at incidents, request a response, and apply a response
// that a person has approved. It cannot approve one: a [Session] has no method for
// that, and this package may not import sign-in, keys, approval or targets.
//
// The tools keep a vocabulary of their own. An "asset" is a target, an
// "observation" is an open incident paired with one of its targets, and a
// "response" is a request.
package assistant

import (
	"context"
	"crypto/ed25519"
	"errors"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/dungeonq/dungeonq/internal/audit/record"
	"github.com/dungeonq/dungeonq/internal/base/canon"
	"github.com/dungeonq/dungeonq/internal/base/refusal"
	"github.com/dungeonq/dungeonq/internal/base/schema"
	"github.com/dungeonq/dungeonq/internal/base/secret"
	"github.com/dungeonq/dungeonq/internal/base/web"
	"github.com/dungeonq/dungeonq/internal/edge/mcp"
)

// Name is what the MCP server calls itself.
const Name = "dungeonq"

const (
	instructions = "Investigate, and request a response. Only a person can approve one, on the Owner's desk."
	maxBody      = 192 << 10
)

// A Session is everything that one authenticated assistant can do.
type Session interface {
	// Status describes the installation's targets, open incidents and latest requests.
	Status(context.Context) (Status, error)
	// Request proposes a response, which then waits for a person's approval.
	Request(context.Context, RequestInput) (record.Request, error)
	// Apply carries out an approved request. With a refusal it still returns the
	// request as it stands, if there is one.
	Apply(ctx context.Context, id string) (record.Request, error)
	// Get returns a request.
	Get(ctx context.Context, id string) (record.Request, error)
}

// An Authenticator returns the session for a bearer token, or [web.ErrToken].
type Authenticator func(context.Context, secret.Value) (Session, error)

// An Extension changes what assistants are offered. Its zero value changes nothing.
type Extension struct {
	// Tools are offered beside the built-in ones.
	Tools []Tool
	// EditStatus, if set, may change each status before an assistant sees it.
	EditStatus func(*Status)
}

// A Service is the HTTP handler of the assistants' listener.
type Service struct {
	profile      record.Profile
	key          ed25519.PublicKey
	site         web.Site
	authenticate Authenticator
	extension    Extension
	tools        map[string]Tool
	// mcp is built on first use, because most servers never see an assistant and encoding the schemas would slow their start.
	mcp func() *mcp.Server
}

// NewService returns the service of the installation that has this profile and public key.
func NewService(profile record.Profile, key ed25519.PublicKey, site web.Site, authenticate Authenticator, extension Extension) *Service {
	s := &Service{profile: profile, key: key, site: site, authenticate: authenticate, extension: extension, tools: map[string]Tool{}}
	for _, tool := range slices.Concat(s.builtInTools(), extension.Tools) {
		s.tools[tool.Name] = tool
	}
	s.mcp = sync.OnceValue(func() *mcp.Server {
		var listed []schema.Tool
		for _, tool := range s.tools {
			listed = append(listed, tool.listing())
		}
		return mcp.New(Name, "1", instructions, listed)
	})
	return s
}

// ServeHTTP serves MCP to a client that has an assistant's token.
func (s *Service) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if err := s.site.CheckHostAndOrigin(r); err != nil {
		web.Refuse(w, err)
		return
	}
	if !mcp.At(r.URL.Path) {
		web.Refuse(w, web.ErrNotFound)
		return
	}
	session, err := s.authenticate(r.Context(), web.Bearer(r))
	if err != nil {
		web.Refuse(w, err)
		return
	}
	// Applying a response waits for its readbacks, which can outlast the listener's
	// deadline. If the deadline cannot be moved, the usual one stands.
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(time.Hour))
	s.mcp().Serve(w, r, maxBody, caller{s, session})
}

// A caller runs the tools for one session.
type caller struct {
	service *Service
	session Session
}

// Call implements [mcp.Caller].
func (c caller) Call(ctx context.Context, m mcp.Message) ([]byte, error) {
	tool := c.service.tools[m.Tool]
	result, err := tool.run(ctx, c.session, m.Arguments)
	if errors.Is(err, ErrArguments) {
		return nil, ErrArguments.Withf("Send exactly these fields, as the tool describes them: %s.", tool.fieldNames())
	}
	if translated, ok := translations[refusal.Code(err)]; ok {
		return nil, translated
	}
	if err != nil {
		return nil, err
	}
	return canon.JSON(Reply[any]{Profile: c.service.profile, Result: result}), nil
}

// Other implements [mcp.Caller]. It records nothing: an assistant is trusted, and
// whatever it changes is journaled by the package that makes the change.
func (caller) Other(context.Context, mcp.Message, string) error { return nil }
