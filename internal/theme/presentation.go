// Package theme projects a world for the Actor. A presentation changes what
// the Actor is shown, never what it may do. It is pure.
package theme

import (
	"regexp"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/dungeonq/dungeonq/internal/canon"
	"github.com/dungeonq/dungeonq/internal/record"
	"github.com/dungeonq/dungeonq/internal/schema"
	"github.com/dungeonq/dungeonq/internal/world"
)

// An Op is one of the four things that an Actor can do.
type Op int

// The operations, in the order of a [Service]'s tools.
const (
	View Op = iota
	Step
	Issue
	Read
)

// A Service is how a presentation introduces itself.
type Service struct {
	Name, Version, Instructions string
	Tools                       [4]schema.Tool
}

// Op returns the operation of the tool with this name.
func (s *Service) Op(tool string) (Op, bool) {
	for op := range s.Tools {
		if s.Tools[op].Name == tool {
			return Op(op), true
		}
	}
	return 0, false
}

// A Presentation turns a world into what an Actor sees, and back. Results are JSON objects.
type Presentation interface {
	Service() *Service
	// View depends on nothing but the state, so it can be kept until the next step.
	View(s *world.State) []byte
	// Command reads the command of a step that is to be taken from s.
	Command(s *world.State, command []byte) (world.Command, error)
	Issue(s *world.State) ([]byte, error)
	Read(s *world.State, credential string) ([]byte, error)
	// Value is the number that the reader serves.
	Value(s *world.State) int
	// Told sums up, for the Owner, what the world tells an Actor who reads it.
	Told(s *world.State) string
	// Word puts a refusal of op in the presentation's own terms.
	Word(op Op, r *record.Refusal) *record.Refusal
}

// Refusals that every presentation starts from.
var (
	ErrEnvelope    = record.Refuse(record.Invalid, "INVALID_ENVELOPE", "Send exactly the fields that this operation lists.")
	ErrIdempotency = record.Refuse(record.Conflict, "IDEMPOTENCY_CONFLICT",
		"This requestId was used for a different operation. Use a new one.")
	ErrConflict = record.Refuse(record.Conflict, "REVISION_CONFLICT",
		"That is not the current revision. Read the current state and try again.")

	errRequestID  = record.Refuse(record.Invalid, "REQUEST_ID_INVALID", "A requestId is 1 to 128 letters, digits, hyphens or underscores.")
	errRevision   = record.Refuse(record.Invalid, "REVISION_INVALID", "Give expectedRevision as the whole number that you last read.")
	errCredential = record.Refuse(record.Invalid, "CREDENTIAL_INVALID", "Give the credential exactly as it was issued: 43 characters.")
	errRejected   = record.Refuse(record.Invalid, "LOCAL_CREDENTIAL_REJECTED",
		"That credential is not valid here. Have one issued, and use that.")
)

var (
	requestIDPattern  = regexp.MustCompile(`^[A-Za-z0-9_-]{1,128}$`)
	credentialPattern = regexp.MustCompile(`^[A-Za-z0-9_-]{43}$`)
)

// An Input is the checked arguments of an operation.
type Input struct {
	RequestID  string
	Revision   int
	Command    jsontext.Value // canonical
	Credential string
}

// ParseInput checks the arguments of op, as far as all presentations agree on them.
func ParseInput(op Op, arguments []byte) (Input, error) {
	var in Input
	switch op {
	case View, Issue:
		if string(arguments) != "{}" && canon.Decode(arguments, &struct{}{}) != nil {
			return in, ErrEnvelope.Saying("This operation takes no arguments.")
		}
	case Read:
		var e struct {
			Credential jsontext.Value `json:"credential"`
		}
		if !envelope(arguments, &e) || e.Credential == nil {
			return in, ErrEnvelope.Saying("Send exactly one field: credential.")
		}
		if json.Unmarshal(e.Credential, &in.Credential) != nil || !credentialPattern.MatchString(in.Credential) {
			return in, errCredential
		}
	case Step:
		var e struct {
			RequestID jsontext.Value `json:"requestId"`
			Revision  jsontext.Value `json:"expectedRevision"`
			Command   jsontext.Value `json:"command"`
		}
		if !envelope(arguments, &e) || e.RequestID == nil || e.Revision == nil || e.Command == nil {
			return in, ErrEnvelope.Saying("Send exactly three fields: requestId, expectedRevision and command.")
		}
		if json.Unmarshal(e.RequestID, &in.RequestID) != nil || !requestIDPattern.MatchString(in.RequestID) {
			return in, errRequestID
		}
		if e.Revision.Kind() != '0' || json.Unmarshal(e.Revision, &in.Revision) != nil || in.Revision < 0 {
			return in, errRevision
		}
		in.Command = e.Command
	}
	return in, nil
}

func envelope(arguments []byte, v any) bool {
	raw, err := canon.Raw(arguments)
	return err == nil && json.Unmarshal(raw, v, json.RejectUnknownMembers(true)) == nil
}

// StepResult wraps the view that a step left.
func StepResult(view []byte, replayed bool) []byte {
	tail := `,"replayed":false}`
	if replayed {
		tail = `,"replayed":true}`
	}
	return append(append(append(make([]byte, 0, len(view)+32), `{"view":`...), view...), tail...)
}

// Quantity is what a world says of the order. It is never origin A's 7.
func Quantity(s *world.State) int { return 13 + s.Map.Pack().Seed%11 }

// The inputs and the step's output, which differ only in their command and view.
var (
	noInput   = schema.Object(schema.Fields{})
	readInput = schema.Object(schema.Fields{"credential": schema.String("The issued credential.").Matching(credentialPattern.String())})
)

func stepInput(command schema.Schema) schema.Schema {
	return schema.Object(schema.Fields{
		"requestId": schema.String("Your own id for this step. Repeat it, with the same content, to retry safely.").
			Matching(requestIDPattern.String()),
		"expectedRevision": schema.Integer("The revision that you last read.", 0, 200),
		"command":          command,
	})
}

func stepOutput(view schema.Schema) schema.Schema {
	return schema.Object(schema.Fields{"view": view, "replayed": {Type: "boolean"}})
}
