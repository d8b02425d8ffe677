// Package web holds the HTTP code that the rest of the program shares. For listeners it has JSON
// replies, refusals, size limits and host checks. For callers it has clients that keep secrets safe.
package web

import (
	"errors"
	"io"
	"log/slog"
	"net/http"
	"strconv"
	"strings"

	"github.com/dungeonq/dungeonq/internal/base/canon"
	"github.com/dungeonq/dungeonq/internal/base/refusal"
	"github.com/dungeonq/dungeonq/internal/base/secret"
)

// Refusals that any listener may give. An Actor sees them, so they say nothing
// of what the listener is.
var (
	ErrToken       = refusal.New(refusal.Unauthenticated, "UNAUTHORIZED", "Send a valid token as Authorization: Bearer TOKEN.")
	ErrNotFound    = refusal.New(refusal.NotFound, "NOT_FOUND", "There is nothing at this path.")
	ErrTooLarge    = refusal.New(refusal.TooLarge, "BODY_TOO_LARGE", "The request body is too large.")
	ErrUnreadable  = refusal.New(refusal.Invalid, "BODY_UNREADABLE", "The request body did not arrive whole. Send it again.")
	ErrUnavailable = refusal.New(refusal.Failed, "UNAVAILABLE", "The request could not be completed. Try it again shortly.")
)

var statuses = map[refusal.Class]int{
	refusal.Invalid:         http.StatusBadRequest,
	refusal.Unauthenticated: http.StatusUnauthorized,
	refusal.Forbidden:       http.StatusForbidden,
	refusal.NotFound:        http.StatusNotFound,
	refusal.NotAllowed:      http.StatusMethodNotAllowed,
	refusal.Conflict:        http.StatusConflict,
	refusal.TooLarge:        http.StatusRequestEntityTooLarge,
	refusal.Busy:            http.StatusTooManyRequests,
	refusal.Failed:          http.StatusServiceUnavailable,
}

// Status returns the HTTP status of a refusal.
func Status(r *refusal.Error) int { return statuses[r.Class] }

// PublicError returns the refusal in err. Any other error is logged, and replaced by [ErrUnavailable].
func PublicError(err error) *refusal.Error {
	if r, ok := errors.AsType[*refusal.Error](err); ok {
		return r
	}
	slog.Error("request failed", "error", err)
	return ErrUnavailable
}

// Refuse answers with the JSON form of [PublicError], and the HTTP status of its class.
func Refuse(w http.ResponseWriter, err error) {
	r := PublicError(err)
	if r.Class == refusal.Busy {
		w.Header().Set("Retry-After", "1")
	}
	Send(w, Status(r), canon.JSON(r))
}

// NotFound answers with [ErrNotFound].
func NotFound(w http.ResponseWriter, _ *http.Request) { Refuse(w, ErrNotFound) }

// Send answers with JSON text.
func Send(w http.ResponseWriter, status int, body []byte) {
	h := w.Header()
	h.Set("Content-Type", "application/json")
	h.Set("Content-Length", strconv.Itoa(len(body)))
	h.Set("Cache-Control", "no-store")
	h.Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	_, _ = w.Write(body) // a client that left cannot be told
}

// Body reads at most limit bytes of a request. Even with an error, it returns the bytes that it did read.
func Body(w http.ResponseWriter, r *http.Request, limit int64) ([]byte, error) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, limit))
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return body, ErrTooLarge.Withf("The request body is over %d bytes. Send less.", limit)
	}
	if err != nil {
		return body, ErrUnreadable
	}
	return body, nil
}

// Bearer returns the request's bearer token, or the zero secret.
func Bearer(r *http.Request) secret.Value {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return secret.Value{}
	}
	return secret.New(strings.TrimSpace(token))
}

// PageHeaders sets the security headers of an HTML page. The page may load only its own
// styles, scripts and images, and may not be framed or cached.
func PageHeaders(w http.ResponseWriter) {
	h := w.Header()
	h.Set("Content-Security-Policy", "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "+
		"connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'")
	h.Set("X-Content-Type-Options", "nosniff")
	h.Set("Referrer-Policy", "no-referrer")
	h.Set("Cache-Control", "no-store")
}
