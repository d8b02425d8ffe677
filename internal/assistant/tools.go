package assistant

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/dungeonq/dungeonq/internal/canon"
	"github.com/dungeonq/dungeonq/internal/mcpserver"
	"github.com/dungeonq/dungeonq/internal/record"
	"github.com/dungeonq/dungeonq/internal/scenario"
	"github.com/dungeonq/dungeonq/internal/schema"
)

// The tools.
const (
	ToolStatus   = "dungeonq_status"
	ToolSimulate = "dungeonq_simulate"
	ToolRequest  = "dungeonq_response_request"
	ToolApply    = "dungeonq_effect_apply"
	ToolVerify   = "dungeonq_receipt_verify"
	ToolExport   = "dungeonq_evidence_export"
)

var (
	errSchema     = record.Refuse(record.Invalid, "SCHEMA_INVALID", "Send exactly the fields that the tool lists.")
	errIdentifier = record.Refuse(record.Invalid, "IDENTIFIER_INVALID",
		"An id is a lowercase letter and up to 63 more letters, digits, dots, hyphens or underscores.")
	errAsset       = conflict("ASSET_CONFLICT", "No asset has this id and version, in a state that allows the effect.")
	errObservation = conflict("OBSERVATION_UNAVAILABLE", "No open observation has this id and this asset.")
	errInactive    = record.Refuse(record.Conflict, "GRANT_INACTIVE",
		"No approval is in force: it expired, or was denied or revoked. Ask a person.")
	errClaim = record.Refuse(record.Conflict, "CLAIM_CONFLICT",
		"An effect on this asset has no proven outcome. A person must reconcile it on the desk.")
)

var idPattern = regexp.MustCompile(`^[a-z][a-z0-9._-]{0,63}$`)

// A Reply is what every tool returns.
type Reply[T any] struct {
	Profile record.Profile `json:"profile"`
	Result  T              `json:"result"`
}

// The inputs and results that have no other home.
type (
	// Ref names a response.
	Ref struct {
		RequestID string `json:"requestId"`
	}
	// Upload holds a pack to analyse.
	Upload struct {
		ScenarioPack jsontext.Value `json:"scenarioPack"`
	}
	// Presented holds a receipt to check.
	Presented struct {
		Receipt jsontext.Value `json:"receipt"`
	}
	// A Verdict says whether this installation's key signed a receipt.
	Verdict struct {
		Valid bool   `json:"valid"`
		KeyID string `json:"keyId"`
	}
)

var tools = sync.OnceValue(describe)

func describe() []schema.Tool {
	id := func(about string) schema.Schema { return schema.String(about).Matching(idPattern.String()) }
	ref := schema.Object(schema.Fields{"requestId": id("The response's id.")})
	return []schema.Tool{
		{
			Name: ToolStatus, Description: "List the assets, the open observations, the latest responses and the public key.",
			Input: schema.Object(schema.Fields{}), Output: schema.Of[Reply[Status]](), ReadOnly: true,
		},
		{
			Name: ToolSimulate, Description: "Analyse a synthetic scenario pack. It installs and changes nothing.",
			Input:  schema.Object(schema.Fields{"scenarioPack": scenario.Schema()}),
			Output: schema.Of[Reply[scenario.Result]](), ReadOnly: true,
		},
		{
			Name: ToolRequest, Description: "Ask for one effect on an observed asset. Nothing changes until a person approves it.",
			Input: schema.Object(schema.Fields{
				"requestId": id("Your own id for the response. Repeat it to retry safely."), "eventId": id("An observation's id."),
				"assetId":         id("That observation's asset."),
				"expectedVersion": schema.Integer("The asset's current version.", 0, maxVersion),
			}),
			Output: schema.Of[Reply[record.Response]](),
		},
		{
			Name: ToolApply, Description: "Carry out a response that a person has approved, once. A retry returns the same receipt.",
			Input: ref, Output: schema.Of[Reply[record.Receipt]](),
		},
		{
			Name: ToolVerify, Description: "Check a receipt's signature against this installation's key.",
			Input:  schema.Object(schema.Fields{"receipt": schema.Of[record.Receipt]()}),
			Output: schema.Of[Reply[Verdict]](), ReadOnly: true,
		},
		{
			Name: ToolExport, Description: "Export a response with its receipt, for checking offline.",
			Input: ref, Output: schema.Of[Reply[record.AssistantEvidence]](), ReadOnly: true,
		},
	}
}

func inputOf(tool string) string {
	for _, t := range tools() {
		if t.Name == tool && len(t.Input.Required) > 0 {
			return strings.Join(t.Input.Required, ", ")
		}
	}
	return "none"
}

const maxVersion = 1_000_000

type caller struct {
	*Service
	session Session
}

// Other implements [mcpserver.Caller]. What an assistant changes is journaled where it is changed.
func (caller) Other(context.Context, mcpserver.Message, string) error { return nil }

// Call implements [mcpserver.Caller].
func (c caller) Call(ctx context.Context, m mcpserver.Message) ([]byte, error) {
	result, err := c.run(ctx, m.Tool, m.Arguments)
	if errors.Is(err, errSchema) {
		return nil, errSchema.Saying("Send exactly these fields, as the tool describes them: %s.", inputOf(m.Tool))
	}
	if refusal, ok := reworded[record.Code(err)]; ok {
		return nil, refusal
	}
	if err != nil {
		return nil, err
	}
	return canon.JSON(Reply[any]{c.Profile, result}), nil
}

// reworded puts the request machine's refusals in the terms that assistants know.
var reworded = map[string]*record.Refusal{
	"REQUEST_NOT_FOUND":       conflict("RESPONSE_UNAVAILABLE", "No response has this id."),
	"REQUEST_ID_TAKEN":        conflict("RESPONSE_CONFLICT", "This id was used for a different response. Use a new one."),
	"REQUEST_CAPACITY":        conflict("RESPONSE_CAPACITY", "Too many responses are waiting. A person must decide some of them first."),
	"REQUEST_FENCED":          conflict("JOB_FENCED", "The asset changed after this response was requested. Request another."),
	"REQUEST_EXPIRED":         errInactive,
	"RECONCILIATION_REQUIRED": errClaim,
	"TARGET_NOT_FOUND":        errAsset,
	"TARGET_CHANGED":          errAsset,
	"TARGET_NOT_GUARDED":      errObservation,
	"INCIDENT_NOT_FOUND":      errObservation,
	"INCIDENT_CLOSED":         errObservation,
}

func conflict(code, message string) *record.Refusal {
	return record.Refuse(record.Conflict, code, "%s Call %s to see how things stand.", message, ToolStatus)
}

func (c caller) run(ctx context.Context, tool string, arguments []byte) (any, error) {
	switch tool {
	case ToolStatus:
		if canon.Decode(arguments, &struct{}{}) != nil {
			return nil, errSchema
		}
		return c.session.Status(ctx)
	case ToolSimulate:
		var in Upload // what is wrong inside the pack is for its validator to say
		if json.Unmarshal(arguments, &in, json.RejectUnknownMembers(true), jsontext.AllowDuplicateNames(true),
			jsontext.AllowInvalidUTF8(true)) != nil || in.ScenarioPack == nil {
			return nil, errSchema
		}
		return scenario.Simulate(in.ScenarioPack)
	case ToolVerify:
		var in Presented
		var receipt record.Receipt
		if canon.Decode(arguments, &in) != nil || in.Receipt.Kind() != '{' {
			return nil, errSchema
		}
		return Verdict{Valid: canon.Decode(in.Receipt, &receipt) == nil && receipt.Verify(c.Key), KeyID: record.KeyID(c.Key)}, nil
	case ToolRequest:
		var in Ask
		if canon.Decode(arguments, &in) != nil || in.ExpectedVersion < 0 || in.ExpectedVersion > maxVersion {
			return nil, errSchema
		}
		if slices.ContainsFunc([]string{in.RequestID, in.EventID, in.AssetID}, func(id string) bool { return !idPattern.MatchString(id) }) {
			return nil, errIdentifier
		}
		r, err := c.session.Request(ctx, in)
		return r.Response(), err
	}
	var in Ref
	if canon.Decode(arguments, &in) != nil {
		return nil, errSchema
	} else if !idPattern.MatchString(in.RequestID) {
		return nil, errIdentifier
	}
	if tool == ToolApply {
		return c.apply(ctx, in.RequestID)
	}
	return c.export(ctx, in.RequestID)
}

func (c caller) apply(ctx context.Context, id string) (*record.Receipt, error) {
	r, err := c.session.Apply(ctx, id)
	if r.State == record.Denied || r.Note == record.ApproverGone {
		return nil, errInactive
	} else if err == nil && r.Receipt == nil {
		return nil, errClaim
	}
	return r.Receipt, err
}

func (c caller) export(ctx context.Context, id string) (record.AssistantEvidence, error) {
	r, err := c.session.Get(ctx, id)
	e := record.AssistantEvidence{
		SchemaVersion: record.AssistantEvidenceVersion, Response: r.Response(), VerificationKey: record.Publish(c.Key),
		ReceiptVerified: r.Receipt != nil && r.Receipt.Verify(c.Key), Authority: "LOCAL_LAB_SIGNER", RuntimeIsolation: "NOT_TESTED",
	}
	if c.Profile == record.Live {
		e.Authority = "INSTALLATION_SIGNER"
	}
	return e, err
}
