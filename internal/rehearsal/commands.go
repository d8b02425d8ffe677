package rehearsal

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/dungeonq/dungeonq/internal/assistant"
	"github.com/dungeonq/dungeonq/internal/canon"
	"github.com/dungeonq/dungeonq/internal/record"
	"github.com/dungeonq/dungeonq/internal/scenario"
	"github.com/dungeonq/dungeonq/internal/secret"
)

var commands = map[string]struct {
	label string
	run   func(*turn) error
}{
	"investigate": {"Investigate this incident", func(t *turn) error { return t.simulate(t.pack, "") }},
	"upload":      {"Upload a pack", (*turn).analyse},
	"request":     {"Request containment", (*turn).request},
	"apply":       {"Ask the agent to apply", (*turn).apply},
	"replay":      {"Replay apply", (*turn).apply},
	"verify":      {"Verify receipt", func(t *turn) error { return t.verify(false) }},
	"tamper":      {"Test tampering", func(t *turn) error { return t.verify(true) }},
	"export":      {"Export evidence", (*turn).export},
}

var (
	errNoIncident = record.Refuse(record.Conflict, "OBSERVATION_UNAVAILABLE", "No incident is open. Start a new lab to rehearse again.")
	errNoResponse = record.Refuse(record.Conflict, "RESPONSE_UNAVAILABLE", "There is no response yet. Request containment first.")
	errNoReceipt  = record.Refuse(record.Conflict, "RECEIPT_UNAVAILABLE",
		"There is no receipt yet. Approve the request, then ask me to apply it.")
)

// analyse sends an upload to the tool. One that cannot travel as JSON gets the same validator's refusal here.
func (t *turn) analyse() error {
	text, err := canon.Text(t.upload)
	if err != nil || len(text) > scenario.MaxBytes || canon.Deeper(text, canon.MaxDepth) || !jsontext.Value(text).IsValid() {
		_, err := scenario.Parse(t.upload)
		return err
	}
	return t.simulate(text, " This was analysis only: nothing was installed.")
}

func (t *turn) simulate(pack []byte, more string) error {
	r, err := call[scenario.Result](t, assistant.ToolSimulate, assistant.Upload{ScenarioPack: pack})
	if err == nil {
		t.Answer = fmt.Sprintf("“%s” scores %d, so the route is %s.%s", r.Scenario.Title, r.Decision.RiskScore, r.Decision.Route, more)
		t.Details = append(r.Explain(), "Input digest "+r.InputDigest)
	}
	return err
}

func (t *turn) status() (assistant.Status, error) {
	return call[assistant.Status](t, assistant.ToolStatus, struct{}{})
}

// Current picks, from responses newest first, the one that a conversation is about: a claimed one, or else the newest.
func Current[T any](newestFirst []T, state func(T) record.State) T {
	return newestFirst[max(0, slices.IndexFunc(newestFirst, func(r T) bool {
		return slices.Contains([]record.State{record.Claimed, record.Unknown, record.Completed}, state(r))
	}))]
}

func current(status assistant.Status) (record.Response, error) {
	if len(status.Responses) == 0 {
		return record.Response{}, errNoResponse
	}
	return Current(status.Responses, func(r record.Response) record.State { return r.State }), nil
}

func (t *turn) response() (record.Response, error) {
	status, err := t.status()
	if err != nil {
		return record.Response{}, err
	}
	return current(status)
}

func (t *turn) request() error {
	status, err := t.status()
	if err != nil {
		return err
	}
	var ask assistant.Ask
	if r, err := current(status); err == nil && strings.HasPrefix(r.RequestID, "containment") &&
		!slices.Contains([]record.State{record.Denied, record.Fenced, record.NotApplied}, r.State) {
		ask = assistant.Ask{RequestID: r.RequestID, EventID: r.EventID, AssetID: r.AssetID, ExpectedVersion: r.ExpectedVersion}
	} else if len(status.Observations) > 0 {
		o := status.Observations[0]
		ask = assistant.Ask{RequestID: secret.ID("containment"), EventID: o.ID, AssetID: o.Asset, ExpectedVersion: o.Version}
	} else {
		return errNoIncident
	}
	r, err := call[record.Response](t, assistant.ToolRequest, ask)
	if err == nil {
		t.Answer = fmt.Sprintf("The request to contain %s is %s. I cannot approve it; only a person can.", r.AssetID, r.State)
		t.Details = []string{"Manifest digest " + r.ManifestDigest}
	}
	return err
}

func (t *turn) apply() error {
	r, err := t.response()
	if err != nil {
		return err
	}
	receipt, err := call[record.Receipt](t, assistant.ToolApply, assistant.Ref{RequestID: r.RequestID})
	if err != nil {
		return err
	}
	t.Answer = fmt.Sprintf("%s is now %s, at version %d, and there is a signed receipt.",
		r.AssetID, receipt.Body.After.State, receipt.Body.After.Version)
	if r.Receipt != nil && r.Receipt.Signature == receipt.Signature {
		t.Answer = "The same receipt came back. Nothing was done a second time."
	}
	return nil
}

func (t *turn) verify(tamper bool) error {
	r, err := t.response()
	if err != nil || r.Receipt == nil {
		return cmp.Or(err, error(errNoReceipt))
	}
	what := "The receipt"
	if tamper {
		r.Receipt.Body.After.Version++
		what = "With its version changed, the receipt"
	}
	v, err := call[assistant.Verdict](t, assistant.ToolVerify, assistant.Presented{Receipt: canon.JSON(r.Receipt)})
	if err != nil {
		return err
	}
	t.Answer = what + " is rejected: the signature does not match."
	if v.Valid {
		t.Answer = what + " is valid under key " + v.KeyID + "."
	}
	return nil
}

func (t *turn) export() error {
	r, err := t.response()
	if err != nil {
		return err
	}
	if t.Download, err = call[jsontext.Value](t, assistant.ToolExport, assistant.Ref{RequestID: r.RequestID}); err == nil {
		t.Answer = "The evidence is in your downloads. Check it offline, with the key from this lab's data directory."
		t.Details = []string{"dungeonq key --data-dir DIR > key.pem", "dungeonq verify evidence.json --key key.pem"}
	}
	return err
}
