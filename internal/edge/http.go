package edge

import (
	"errors"
	"net/http"
	"slices"

	"github.com/dungeonq/dungeonq/internal/base/refusal"
	"github.com/dungeonq/dungeonq/internal/base/secret"
	"github.com/dungeonq/dungeonq/internal/base/web"
)

// MaxBody is the limit on the body of a request to one of a service's operations, in bytes.
const MaxBody = 16384

// TestHeader carries the mark of a self-test. Its name gives nothing away.
const TestHeader = "X-Request-Id"

// Handler serves those of the kinds that speak HTTP. Any other request goes to pages, once it has
// been recorded if it carries a credential. The handler does its own routing, because a ServeMux
// answers some requests by itself, and those would go unrecorded.
func (g *Gateway) Handler(kinds Kinds, site web.Site, pages http.Handler) http.Handler {
	kinds = slices.DeleteFunc(slices.Clone(kinds), func(k Kind) bool { return k.HTTP == nil })
	return &httpHandler{gateway: g, kinds: kinds, site: site, pages: pages}
}

type httpHandler struct {
	gateway *Gateway
	kinds   Kinds
	site    web.Site
	pages   http.Handler
}

// A CallReader is an [HTTPProtocol] whose requests are worth keeping even when they are refused for their Host or Origin.
type CallReader interface {
	// ReadCall returns what a request says, and does not answer it.
	ReadCall(w http.ResponseWriter, r *http.Request) Call
}

func (h *httpHandler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	req, protocol, err := h.authenticate(r)
	if err != nil {
		web.Refuse(w, err)
		return
	}
	errSite := h.site.CheckHostAndOrigin(r)
	if req == nil {
		h.serveStranger(w, r, errSite)
		return
	}
	if errSite == nil && protocol.Serve(w, r, req) {
		return
	}
	h.serveUnanswered(w, r, req, protocol, errSite)
}

// serveUnanswered records and answers a request that has a credential, but that its protocol has not answered.
func (h *httpHandler) serveUnanswered(w http.ResponseWriter, r *http.Request, req *Request, protocol HTTPProtocol, errSite error) {
	call, outcome := Call{Operation: Route(r)}, "NO_OPERATION"
	if errSite != nil {
		outcome = refusal.Code(errSite)
		if reader, ok := protocol.(CallReader); ok {
			call = reader.ReadCall(w, r)
		}
	}
	err := req.Record(call, Connection, outcome)
	switch {
	case errors.Is(err, web.ErrToken): // The decoy has been revoked, so its credential is like any wrong one.
		h.serveStranger(w, r, errSite)
	case err != nil:
		web.Refuse(w, err)
	case errSite != nil:
		web.Refuse(w, errSite)
	default:
		h.pages.ServeHTTP(w, r)
	}
}

// authenticate returns the request for a credential that is where its own kind expects it, or nil.
// It records the use of every other credential that it finds.
func (h *httpHandler) authenticate(r *http.Request) (*Request, HTTPProtocol, error) {
	found, err := h.findCredentials(r)
	if err != nil {
		return nil, nil, err
	}
	var (
		served   *Request
		protocol HTTPProtocol
	)
	for _, req := range found {
		if own, isHTTP := h.kinds.Get(req.Decoy.Kind); isHTTP && own.HTTP.Credential(r).Lookup == req.lookup {
			served, protocol = req, own.HTTP
			served.Protocol = protocol.Name()
		}
	}
	for _, req := range found {
		if req == served {
			continue
		}
		err := req.Record(Call{Operation: Route(r)}, Connection, web.ErrToken.Code)
		// A flood on this decoy must not keep the contact with the served one out of the log.
		if err != nil && served == nil && !errors.Is(err, web.ErrToken) {
			return nil, nil, err
		}
	}
	return served, protocol, nil
}

// findCredentials looks wherever any kind expects a credential, and begins a request for each that a decoy has.
func (h *httpHandler) findCredentials(r *http.Request) ([]*Request, error) {
	var (
		found   []*Request
		secrets []secret.Value
		tried   []string
	)
	for _, kind := range h.kinds {
		c := kind.HTTP.Credential(r)
		if c.Lookup == "" || slices.Contains(tried, c.Lookup) { // Several kinds may look in the same place.
			continue
		}
		tried = append(tried, c.Lookup)
		from := Origin{Protocol: kind.HTTP.Name(), Client: r.UserAgent()}
		from.Source, from.Peer = h.site.Source(r)
		req, err := h.gateway.Authenticate(r.Context(), c, from, r.Header.Get(TestHeader))
		if errors.Is(err, web.ErrToken) {
			continue
		}
		if err != nil {
			return nil, err
		}
		found, secrets = append(found, req), append(secrets, c.Secret)
	}
	// One credential may be in the path, which is recorded for the decoy of the other.
	for _, req := range found {
		req.secrets = secrets
	}
	return found, nil
}

// serveStranger answers a request that has no usable credential.
func (h *httpHandler) serveStranger(w http.ResponseWriter, r *http.Request, errSite error) {
	h.gateway.Strangers.Add(1)
	switch {
	case errSite != nil:
		web.Refuse(w, errSite)
	case slices.ContainsFunc(h.kinds, func(k Kind) bool { return k.HTTP.NeedsCredential(r.URL.Path) }):
		web.Refuse(w, web.ErrToken)
	default:
		h.pages.ServeHTTP(w, r)
	}
}

// Route names an HTTP request as an [Operation] lists it, and as it is recorded if it reaches none.
func Route(r *http.Request) string { return r.Method + " " + r.URL.Path }

// Refuse records a call with the refusal as its outcome, and then sends that refusal, or else the failure to record it.
func (r *Request) Refuse(w http.ResponseWriter, call Call, significance Significance, refused error) {
	if err := r.Record(call, significance, refusal.Code(refused)); err != nil {
		web.Refuse(w, err)
		return
	}
	web.Refuse(w, refused)
}
