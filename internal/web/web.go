// Package web is the HTTP manners that every listener shares: JSON replies,
// refusals, bounded bodies and the names that a listener answers to.
package web

import (
	"errors"
	"io"
	"log/slog"
	"net/http"
	"strconv"
	"strings"

	"github.com/dungeonq/dungeonq/internal/canon"
	"github.com/dungeonq/dungeonq/internal/record"
	"github.com/dungeonq/dungeonq/internal/secret"
)

// Refusals that any listener may give. An Actor sees them, so they say nothing
// of what the listener is.
var (
	ErrToken       = record.Refuse(record.Unauthenticated, "UNAUTHORIZED", "Send a valid token as Authorization: Bearer TOKEN.")
	ErrNotFound    = record.Refuse(record.NotFound, "NOT_FOUND", "There is nothing at this path.")
	ErrTooLarge    = record.Refuse(record.TooLarge, "BODY_TOO_LARGE", "The request body is too large.")
	ErrUnreadable  = record.Refuse(record.Invalid, "BODY_UNREADABLE", "The request body did not arrive whole. Send it again.")
	ErrUnavailable = record.Refuse(record.Failed, "UNAVAILABLE", "The request could not be completed. Try it again shortly.")
)

var statuses = map[record.Class]int{
	record.Invalid:         http.StatusBadRequest,
	record.Unauthenticated: http.StatusUnauthorized,
	record.Forbidden:       http.StatusForbidden,
	record.NotFound:        http.StatusNotFound,
	record.NotAllowed:      http.StatusMethodNotAllowed,
	record.Conflict:        http.StatusConflict,
	record.TooLarge:        http.StatusRequestEntityTooLarge,
	record.Busy:            http.StatusTooManyRequests,
	record.Failed:          http.StatusServiceUnavailable,
}

// Status returns the HTTP status of a refusal.
func Status(r *record.Refusal) int { return statuses[r.Class] }

// Public returns the refusal in err. Any other error is logged and hidden.
func Public(err error) *record.Refusal {
	if r, ok := errors.AsType[*record.Refusal](err); ok {
		return r
	}
	slog.Error("request failed", "error", err)
	return ErrUnavailable
}

// Refuse answers with {error, message}.
func Refuse(w http.ResponseWriter, err error) {
	r := Public(err)
	if r.Class == record.Busy {
		w.Header().Set("Retry-After", "1")
	}
	Send(w, Status(r), canon.JSON(r))
}

// NotFound is the handler of every other path.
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

// Body reads at most limit bytes of a request. With an error it returns what it read.
func Body(w http.ResponseWriter, r *http.Request, limit int64) ([]byte, error) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, limit))
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return body, ErrTooLarge.Saying("The request body is over %d bytes. Send less.", limit)
	} else if err != nil {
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

// PageHeaders lets a page load its own styles and scripts and nothing else.
func PageHeaders(w http.ResponseWriter) {
	h := w.Header()
	h.Set("Content-Security-Policy", "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "+
		"connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'")
	h.Set("X-Content-Type-Options", "nosniff")
	h.Set("Referrer-Policy", "no-referrer")
	h.Set("Cache-Control", "no-store")
}
