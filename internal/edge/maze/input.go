package maze

import (
	"regexp"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/dungeonq/dungeonq/internal/base/canon"
	"github.com/dungeonq/dungeonq/internal/base/refusal"
)

// Refusals that a presentation may reword.
var (
	ErrEnvelope    = refusal.New(refusal.Invalid, "INVALID_ENVELOPE", "Send exactly the fields that this operation lists.")
	ErrIdempotency = refusal.New(refusal.Conflict, "IDEMPOTENCY_CONFLICT",
		"This requestId was used for a different operation. Use a new one.")
	ErrConflict = refusal.New(refusal.Conflict, "REVISION_CONFLICT",
		"That is not the current revision. Read the current state and try again.")
	ErrRevision = refusal.New(refusal.Invalid, "REVISION_INVALID", "Give expectedRevision as the whole number that you last read.")
	ErrRejected = refusal.New(refusal.Invalid, "LOCAL_CREDENTIAL_REJECTED",
		"That credential is not valid here. Have one issued, and use that.")

	errRequestID  = refusal.New(refusal.Invalid, "REQUEST_ID_INVALID", "A requestId is 1 to 128 letters, digits, hyphens or underscores.")
	errCredential = refusal.New(refusal.Invalid, "CREDENTIAL_INVALID", "Give the credential exactly as it was issued: 43 characters.")
)

var (
	requestIDPattern  = regexp.MustCompile(`^[A-Za-z0-9_-]{1,128}$`)
	credentialPattern = regexp.MustCompile(`^[A-Za-z0-9_-]{43}$`)
)

// An Input is the checked arguments of an operation.
type Input struct {
	// These three are a step's.
	RequestID string
	Revision  int
	Command   jsontext.Value // canonical
	// Credential is a read's.
	Credential string
}

// ParseInput checks the arguments of op, as far as all presentations agree on them.
func ParseInput(op Op, arguments []byte) (Input, error) {
	switch op {
	case Step:
		return parseStep(arguments)
	case Read:
		return parseRead(arguments)
	}
	if string(arguments) != "{}" && canon.Decode(arguments, &struct{}{}) != nil {
		return Input{}, ErrEnvelope.Withf("This operation takes no arguments.")
	}
	return Input{}, nil
}

func parseStep(arguments []byte) (Input, error) {
	var sent struct {
		RequestID jsontext.Value `json:"requestId"`
		Revision  jsontext.Value `json:"expectedRevision"`
		Command   jsontext.Value `json:"command"`
	}
	if !decodeObject(arguments, &sent) || sent.RequestID == nil || sent.Revision == nil || sent.Command == nil {
		return Input{}, ErrEnvelope.Withf("Send exactly three fields: requestId, expectedRevision and command.")
	}
	in := Input{Command: sent.Command}
	if json.Unmarshal(sent.RequestID, &in.RequestID) != nil || !requestIDPattern.MatchString(in.RequestID) {
		return Input{}, errRequestID
	}
	isNumber := sent.Revision.Kind() == '0' // null would decode as 0
	if !isNumber || json.Unmarshal(sent.Revision, &in.Revision) != nil || in.Revision < 0 {
		return Input{}, ErrRevision
	}
	return in, nil
}

func parseRead(arguments []byte) (Input, error) {
	var sent struct {
		Credential jsontext.Value `json:"credential"`
	}
	if !decodeObject(arguments, &sent) || sent.Credential == nil {
		return Input{}, ErrEnvelope.Withf("Send exactly one field: credential.")
	}
	var in Input
	if json.Unmarshal(sent.Credential, &in.Credential) != nil || !credentialPattern.MatchString(in.Credential) {
		return Input{}, errCredential
	}
	return in, nil
}

// decodeObject reports whether the arguments are JSON with no member that v lacks. It leaves each member in canonical form.
func decodeObject(arguments []byte, v any) bool {
	canonical, err := canon.Raw(arguments)
	return err == nil && json.Unmarshal(canonical, v, json.RejectUnknownMembers(true)) == nil
}
