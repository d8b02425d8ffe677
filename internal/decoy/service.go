package decoy

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"

	"github.com/dungeonq/dungeonq/internal/incident"
	"github.com/dungeonq/dungeonq/internal/mcpserver"
	"github.com/dungeonq/dungeonq/internal/record"
	"github.com/dungeonq/dungeonq/internal/secret"
	"github.com/dungeonq/dungeonq/internal/store"
	"github.com/dungeonq/dungeonq/internal/theme"
	"github.com/dungeonq/dungeonq/internal/web"
	"github.com/dungeonq/dungeonq/internal/world"
)

// Limits on an Actor.
const (
	MaxBody     = 16384
	maxInFlight = 256    // for one decoy, so that a flood on it cannot crowd out another's first contact
	maxCached   = 20_000 // decoys kept in memory
)

// A request with a true TestHeader may read a view without opening an incident. It is recorded as Tested.
const (
	TestHeader = "X-Request-Id"
	Tested     = "TEST"
)

// A Service answers for every decoy.
type Service struct {
	// IsTest, if set, says whether a request's [TestHeader] is the operator's own.
	IsTest func(decoyID, mark string) bool
	// Counts since the start.
	Requests, Strangers, Shed atomic.Int64

	db     *store.DB
	book   *incident.Book
	site   web.Site
	themes map[string]*face

	lookups chan struct{} // bounds the reads that unknown tokens can cause
	mu      sync.RWMutex
	cache   map[string]*resident // by token hash
}

// A face is a presentation with its MCP server.
type face struct {
	theme.Presentation
	mcp *mcpserver.Server
}

// NewService returns the service. A decoy's Theme names one of presentations.
func NewService(db *store.DB, book *incident.Book, site web.Site, presentations map[string]theme.Presentation) *Service {
	s := &Service{
		db: db, book: book, site: site, themes: map[string]*face{}, lookups: make(chan struct{}, 2), cache: map[string]*resident{},
	}
	for name, p := range presentations {
		service := p.Service()
		s.themes[name] = &face{p, mcpserver.New(service.Name, service.Version, service.Instructions, service.Tools[:])}
	}
	return s
}

// A resident is a decoy in memory. It decides nothing: revocation, revision and
// incident are read again in the transaction of every call.
type resident struct {
	Decoy
	face     *face
	latest   atomic.Pointer[scene]
	inFlight atomic.Int32
	shed     atomic.Int64 // requests refused for load, and not yet on the record
}

// A scene is a state of a world, with its view once somebody has asked for it.
type scene struct {
	*world.State
	view atomic.Pointer[[]byte]
}

func (sc *scene) render(p theme.Presentation) []byte {
	if view := sc.view.Load(); view != nil {
		return *view
	}
	view := p.View(sc.State)
	sc.view.Store(&view)
	return view
}

// admit begins the visit of a request that bears a decoy's token.
func (s *Service) admit(r *http.Request, token secret.Value, via string) (*visit, error) {
	found, err := s.find(r.Context(), token)
	if err != nil {
		return nil, err
	}
	s.Requests.Add(1)
	v := &visit{service: s, decoy: found, token: token, from: record.Call{Client: r.UserAgent(), Via: via}}
	v.from.Source, v.from.Peer = s.site.Source(r)
	mark := r.Header.Get(TestHeader)
	v.test = len(mark) == len(token.Reveal()) && s.IsTest != nil && s.IsTest(found.ID, mark)
	if v.test {
		v.from.Via = incident.ViaTest
	}
	return v, nil
}

// find returns the decoy that token belongs to, or [web.ErrToken].
func (s *Service) find(ctx context.Context, token secret.Value) (*resident, error) {
	if token.IsZero() {
		return nil, web.ErrToken
	}
	hash := token.Hash()
	s.mu.RLock()
	res := s.cache[hash]
	s.mu.RUnlock()
	if res != nil {
		return res, nil
	}
	s.lookups <- struct{}{}
	d, err := store.One(s.db.Read(context.WithoutCancel(ctx)), (*Decoy).columns,
		selectDecoy+`WHERE token_hash = $1 AND revoked_at = 0`, hash)
	<-s.lookups
	if err != nil {
		return nil, store.Or(err, web.ErrToken)
	}
	if d.Kind == MCP && s.themes[d.Theme] == nil {
		return nil, fmt.Errorf("decoy %s has the unknown theme %q", d.Name, d.Theme)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.cache[hash] == nil {
		for evict := range s.cache { // in no order
			if len(s.cache) < maxCached {
				break
			}
			delete(s.cache, evict)
		}
		s.cache[hash] = &resident{Decoy: d, face: s.themes[d.Theme]}
	}
	return s.cache[hash], nil
}
