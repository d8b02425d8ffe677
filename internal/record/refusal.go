// Package record holds what DungeonQ writes down and others check: manifests,
// receipts, journal events, calls and refusals. It is pure.
package record

import (
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"
)

// A Class says why something was refused. Each transport maps it once, to a
// status or an exit code.
type Class int

// The classes of refusal.
const (
	Invalid Class = iota
	Unauthenticated
	Forbidden
	NotFound
	NotAllowed
	Conflict
	TooLarge
	Busy
	Failed // a check or an operation ran and did not succeed
)

// A Refusal is an error that is safe to show: a stable code, and a message
// that says what to do next. Any other error reaches only the log.
type Refusal struct {
	Class   Class   `json:"-"`
	Code    string  `json:"error"`
	Message string  `json:"message"`
	Issues  []Issue `json:"issues,omitempty"`
}

// An Issue is one fault of a document, and what would be right.
type Issue struct {
	Path    string `json:"path"`
	Code    string `json:"code"`
	Message string `json:"message"`
}

// Refuse makes a refusal.
func Refuse(class Class, code, format string, args ...any) *Refusal {
	return &Refusal{Class: class, Code: code, Message: fmt.Sprintf(format, args...)}
}

// Saying returns the same refusal with another message.
func (r *Refusal) Saying(format string, args ...any) *Refusal {
	return Refuse(r.Class, r.Code, format, args...)
}

func (r *Refusal) Error() string { return r.Code + ": " + r.Message }

// Is matches refusals by code.
func (r *Refusal) Is(target error) bool {
	other, ok := target.(*Refusal)
	return ok && other.Code == r.Code
}

// Code returns the code of the refusal in err, or "" if there is none.
func Code(err error) string {
	if r, ok := errors.AsType[*Refusal](err); ok {
		return r.Code
	}
	return ""
}

// ParseRefusal reads one that was sent as JSON, which leaves out its class.
func ParseRefusal(text []byte) (*Refusal, bool) {
	var r Refusal
	ok := json.Unmarshal(text, &r) == nil && r.Code != ""
	return &r, ok
}
