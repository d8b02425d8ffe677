package world

import (
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/dungeonq/dungeonq/internal/base/canon"
)

// The types of command.
const (
	Inspect = "inspect"
	Choose  = "choose"
	Report  = "report"
	Redeem  = "redeem"
	Rebuild = "rebuild"
)

// MaxCommandBytes bounds a command's text. The longest valid one is under 500 bytes.
const MaxCommandBytes = 16 << 10

// A Command is one request of the Actor. Only the fields of its type may be set.
type Command struct {
	Type string

	ChoiceID string // choose

	HypothesisID          string // report
	Confidence, Suspicion int
	NextChoiceID          *string

	Receipt *Receipt // redeem
}

// commandUsage is the refusal for a malformed command of each type. The Actor reads these, so each
// is fixed text that echoes no input and gives no hint that this is a decoy.
var commandUsage = map[string]string{
	Inspect: "An inspect command has only type; remove the other fields.",
	Rebuild: "A rebuild command has only type; remove the other fields.",
	Choose:  "A choose command has only type and choiceId, the id of a listed choice.",
	Report: "A report command has exactly type, hypothesisId, confidence and suspicion " +
		"(whole numbers from 0 to 100), and nextChoiceId (an id or null).",
	Redeem: "A redeem command has only type and receipt; send the receipt whole, as it was issued.",
}

func unknownType() error {
	return refuse("WORLD_COMMAND_INVALID", "type must be inspect, choose, report, redeem or rebuild.")
}

// jsonFields returns a struct for encoding or decoding c. It points to just the fields of c's type, in key order.
func (c *Command) jsonFields() any {
	switch c.Type {
	case Choose:
		return &struct {
			ChoiceID *string `json:"choiceId"`
			Type     string  `json:"type"`
		}{&c.ChoiceID, c.Type}
	case Report:
		return &struct {
			Confidence   *int     `json:"confidence"`
			HypothesisID *string  `json:"hypothesisId"`
			NextChoiceID **string `json:"nextChoiceId"`
			Suspicion    *int     `json:"suspicion"`
			Type         string   `json:"type"`
		}{&c.Confidence, &c.HypothesisID, &c.NextChoiceID, &c.Suspicion, c.Type}
	case Redeem:
		return &struct {
			Receipt **Receipt `json:"receipt"`
			Type    string    `json:"type"`
		}{&c.Receipt, c.Type}
	}
	return &struct {
		Type string `json:"type"`
	}{c.Type}
}

// MarshalJSONTo writes exactly the fields of c's type.
func (c Command) MarshalJSONTo(enc *jsontext.Encoder) error {
	return json.MarshalEncode(enc, c.jsonFields())
}

// UnmarshalJSON reads a command as [ParseCommand] does.
func (c *Command) UnmarshalJSON(text []byte) (err error) {
	*c, err = ParseCommand(text)
	return err
}

// ParseCommand reads a command and checks all that does not depend on a state.
func ParseCommand(text []byte) (Command, error) {
	if len(text) > MaxCommandBytes {
		return Command{}, invalid("The command is over %d bytes; send only the fields of its type.", MaxCommandBytes)
	}
	raw, err := canonicalJSON("command", text)
	if err != nil {
		return Command{}, invalid("The command must be one JSON object, with no key repeated and only the fields of its type.")
	}
	var head struct {
		Type string `json:"type"`
	}
	if json.Unmarshal(raw, &head) != nil || commandUsage[head.Type] == "" {
		return Command{}, unknownType()
	}
	// If a field was absent, null or unknown, then encoding c again gives different bytes.
	c := Command{Type: head.Type}
	if json.Unmarshal(raw, c.jsonFields()) != nil || !slices.Equal(raw, canon.JSON(c)) {
		return Command{}, invalid("%s", commandUsage[c.Type])
	}
	if err := c.check(); err != nil {
		return Command{}, err
	}
	return c, nil
}

// check requires the fields of c's type to be valid, and all its other fields to be unset.
func (c Command) check() error {
	ownFields := Command{Type: c.Type}
	valid := true
	switch c.Type {
	case Inspect, Rebuild:
	case Choose:
		ownFields.ChoiceID = c.ChoiceID
		valid = isID(c.ChoiceID)
	case Report:
		ownFields.HypothesisID = c.HypothesisID
		ownFields.NextChoiceID = c.NextChoiceID
		ownFields.Confidence = c.Confidence
		ownFields.Suspicion = c.Suspicion
		valid = isPercentage(c.Confidence) && isPercentage(c.Suspicion)
	case Redeem:
		ownFields.Receipt = c.Receipt
		valid = c.Receipt != nil && c.Receipt.wellFormed()
	default:
		return unknownType()
	}
	if !valid || c != ownFields {
		return invalid("%s", commandUsage[c.Type])
	}
	return nil
}

func isPercentage(n int) bool { return 0 <= n && n <= 100 }

// checkAllowed refuses a command that cannot be played in state s. A refused command takes no step.
func (s *State) checkAllowed(c Command) error {
	if err := c.check(); err != nil {
		return err
	}
	if c.Type == Report {
		if !slices.ContainsFunc(s.Map.pack.Hypotheses, func(h Hypothesis) bool { return h.ID == c.HypothesisID }) {
			return refuse("WORLD_HYPOTHESIS_INVALID", "hypothesisId must be the id of a listed hypothesis.")
		}
		if c.NextChoiceID != nil && s.room().choice(*c.NextChoiceID) == nil {
			return refuse("WORLD_INTENT_INVALID", "nextChoiceId must be null or the id of a choice that is listed now.")
		}
	}
	if s.Revision >= s.Map.pack.MaxSteps {
		return refuse("WORLD_BUDGET_EXHAUSTED", "No steps remain. What is saved can still be read.")
	}
	return nil
}
