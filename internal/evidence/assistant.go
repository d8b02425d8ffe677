package evidence

import (
	"cmp"
	"errors"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/dungeonq/dungeonq/internal/canon"
	"github.com/dungeonq/dungeonq/internal/record"
)

// The files of an assistant proof.
const (
	AssistantReportFile = "report.json"
	ExportedFile        = "evidence.json"
	TamperedFile        = "tampered-evidence.json"
	KeyFile             = "trusted-public-key.pem"
	RejectionFile       = "rejection.json"
)

// The format of an assistant proof, and its three outcomes.
const (
	AssistantProofVersion = "dungeonq.proof-run/v1"

	EffectVerified  = "APPROVED_EFFECT_VERIFIED"
	PolicyBlocked   = "POLICY_BLOCKED"
	MappingRejected = "UNSUPPORTED_MAPPING_REJECTED"
)

// AssistantChecks returns the names of the checks that lead to an outcome.
func AssistantChecks(outcome string) []string {
	first := []string{"AUTHENTICATED_HTTPS_AND_REAL_MCP", "SCENARIO_ANALYSIS"}
	if outcome != EffectVerified {
		return append(first, "BLOCKED_REQUEST_LEAVES_ASSETS_AND_REQUESTS_UNCHANGED")
	}
	return append(first, "UNAPPROVED_APPLY_AND_AGENT_APPROVAL_REJECTED", "EXACT_REAUTHENTICATED_APPROVAL_AND_READBACK",
		"PINNED_SIGNATURE_AND_TAMPER_DETECTION", "REPLAY_RETURNS_SAME_RECEIPT_WITHOUT_SECOND_EFFECT",
		"FULL_STACK_RESTART_PRESERVES_ACCOUNT_AND_RECEIPT")
}

// RejectionCodes are the refusals that the two other outcomes rest on.
var RejectionCodes = map[string]string{PolicyBlocked: "SCENARIO_EFFECT_BLOCKED", MappingRejected: "EXECUTION_MAPPING_UNSUPPORTED"}

// An AssistantProof is report.json.
type AssistantProof struct {
	SchemaVersion       string         `json:"schemaVersion"`
	Profile             record.Profile `json:"profile"`
	Passed              bool           `json:"passed"`
	Outcome             string         `json:"outcome"`
	Checks              []NamedCheck   `json:"checks"`
	InputDigest         string         `json:"inputDigest"`
	DecisionDigest      string         `json:"decisionDigest"`
	ProposalDigest      string         `json:"proposalDigest"`
	HumanPresenceProven bool           `json:"humanPresenceProven"`
	Failure             string         `json:"failure,omitzero"`
}

// A NamedCheck is one check of an assistant proof.
type NamedCheck struct {
	Name   string `json:"name"`
	Passed bool   `json:"passed"`
}

func isAssistantProof(s source) bool { return s.has(AssistantReportFile) }

func verifyAssistantProof(s source) (Report, error) {
	var p AssistantProof
	if _, err := s.load(AssistantReportFile, &p); err != nil {
		return Report{}, err
	}
	if err := in(AssistantReportFile, cmp.Or(
		need(p.SchemaVersion == AssistantProofVersion, errUnknown, "schemaVersion must be %s.", AssistantProofVersion),
		need(p.Passed && !p.HumanPresenceProven && (p.Outcome == EffectVerified || RejectionCodes[p.Outcome] != "") &&
			slices.EqualFunc(p.Checks, AssistantChecks(p.Outcome), func(c NamedCheck, name string) bool {
				return c == NamedCheck{name, true}
			}),
			errUnproven, "checks are not those of its outcome, all passed."),
	)); err != nil {
		return Report{}, err
	}
	s.kept.embed(AssistantReportFile, canon.JSON(p))
	const unsigned = "That the checks ran: the report is unsigned, and a script played the Owner. To see them run, run the proof yourself."
	if p.Outcome != EffectVerified {
		var rejection record.Refusal
		_, err := s.load(RejectionFile, &rejection)
		return Report{Checked: []string{
				"The report's checks passed, and the recorded refusal is the one for " + p.Outcome + ".",
			}, NotProven: []string{unsigned}},
			cmp.Or(err, need(rejection.Code == RejectionCodes[p.Outcome], errLink,
				"%s: error must be %s.", RejectionFile, RejectionCodes[p.Outcome]))
	}
	exported, errExported := s.json(ExportedFile, proofLimit)
	tampered, errTampered := s.json(TamperedFile, proofLimit)
	var e record.AssistantEvidence
	if err := cmp.Or(errExported, errTampered, malformed(ExportedFile, json.Unmarshal(exported, &e))); err != nil {
		return Report{}, err
	}
	r, err := verifyExported(exported, s.key, s.kept)
	_, errTampered = verifyExported(tampered, s.key, nil)
	r.Checked = append(r.Checked, "The manifest is for the report's scenario, and the tampered copy fails.")
	r.NotProven = append(r.NotProven, unsigned)
	return r, cmp.Or(in(ExportedFile, err),
		need(e.Response.Draft.ConfigDigest == p.InputDigest, errLink,
			"%s: inputDigest is not the manifest's configDigest.", AssistantReportFile),
		need(errors.Is(errTampered, errSignature), errLink, "%s does not fail on its signature.", TamperedFile))
}
