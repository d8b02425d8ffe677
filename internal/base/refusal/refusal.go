// Package refusal defines the errors that are safe to show to whoever caused them. Each has a stable code.
package refusal

import (
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"
)

// A Class says why something was refused. It decides the HTTP status of a reply,
// and the exit status of a command.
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

// An Error is an error that is safe to show: a stable code, and a message
// that says what to do next. Any other error reaches only the log.
type Error struct {
	Class   Class   `json:"-"`
	Code    string  `json:"error"`
	Message string  `json:"message"`
	Issues  []Issue `json:"issues,omitempty"`

	// Problem and Remedy are the two parts of Message, if it was made by [Error.WithRemedy].
	Problem string `json:"-"`
	Remedy  string `json:"-"`
}

// An Issue is one mistake in a document. Its message says what would be right.
type Issue struct {
	Path    string `json:"path"`
	Code    string `json:"code"`
	Message string `json:"message"`
}

// New makes a refusal.
func New(class Class, code, format string, args ...any) *Error {
	return &Error{Class: class, Code: code, Message: fmt.Sprintf(format, args...)}
}

// Withf returns the same refusal with another message.
func (r *Error) Withf(format string, args ...any) *Error {
	return New(r.Class, r.Code, format, args...)
}

// WithRemedy returns the same refusal with what to do next added. Its message reads "problem; remedy".
func (r *Error) WithRemedy(format string, args ...any) *Error {
	refused := *r
	refused.Problem = r.Message
	refused.Remedy = fmt.Sprintf(format, args...)
	refused.Message = refused.Problem + "; " + refused.Remedy
	return &refused
}

func (r *Error) Error() string { return r.Code + ": " + r.Message }

// Is makes [errors.Is] match refusals by their code, whatever their messages.
func (r *Error) Is(target error) bool {
	other, ok := target.(*Error)
	return ok && other.Code == r.Code
}

// Code returns the code of the refusal in err, or "" if there is none.
func Code(err error) string {
	if r, ok := errors.AsType[*Error](err); ok {
		return r.Code
	}
	return ""
}

// Parse reads a refusal from its JSON form, and reports whether text held one. That form does not include the class.
func Parse(text []byte) (*Error, bool) {
	var r Error
	ok := json.Unmarshal(text, &r) == nil && r.Code != ""
	return &r, ok
}
