package world

import (
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/dungeonq/dungeonq/internal/canon"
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

// The Actor reads every refusal of a command. So each is fixed text, which
// echoes no input and gives no hint of what kind of place this is.
var usage = map[string]string{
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

// wire returns c's own fields, in key order, as pointers into c.
func (c *Command) wire() any {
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
func (c Command) MarshalJSONTo(enc *jsontext.Encoder) error { return json.MarshalEncode(enc, c.wire()) }

// UnmarshalJSON is ParseCommand.
func (c *Command) UnmarshalJSON(text []byte) (err error) {
	*c, err = ParseCommand(text)
	return err
}

// ParseCommand reads a command and checks all that does not depend on a state.
func ParseCommand(text []byte) (Command, error) {
	if len(text) > MaxCommandBytes {
		return Command{}, invalid("The command is over %d bytes; send only the fields of its type.", MaxCommandBytes)
	}
	raw, err := canonical("command", text)
	if err != nil {
		return Command{}, invalid("The command must be one JSON object, with no key repeated and only the fields of its type.")
	}
	var head struct {
		Type string `json:"type"`
	}
	if json.Unmarshal(raw, &head) != nil || usage[head.Type] == "" {
		return Command{}, unknownType()
	}
	// Encoding c afresh shows any field that was absent, null or unknown.
	c := Command{Type: head.Type}
	if json.Unmarshal(raw, c.wire()) != nil || !slices.Equal(raw, canon.JSON(c)) {
		return Command{}, invalid("%s", usage[c.Type])
	}
	if err := c.check(); err != nil {
		return Command{}, err
	}
	return c, nil
}

func (c Command) check() error {
	own, ok := Command{Type: c.Type}, true
	switch c.Type {
	case Inspect, Rebuild:
	case Choose:
		own.ChoiceID, ok = c.ChoiceID, isID(c.ChoiceID)
	case Report:
		own.HypothesisID, own.NextChoiceID = c.HypothesisID, c.NextChoiceID
		own.Confidence, own.Suspicion = c.Confidence, c.Suspicion
		ok = min(c.Confidence, c.Suspicion) >= 0 && max(c.Confidence, c.Suspicion) <= 100
	case Redeem:
		own.Receipt, ok = c.Receipt, c.Receipt != nil && c.Receipt.wellFormed()
	default:
		return unknownType()
	}
	if !ok || c != own {
		return invalid("%s", usage[c.Type])
	}
	return nil
}

// admit refuses a command that may not take a step from s.
func (s *State) admit(c Command) error {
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
