package evidence

import (
	"errors"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/dungeonq/dungeonq/internal/audit/format"
	"github.com/dungeonq/dungeonq/internal/audit/record"
	"github.com/dungeonq/dungeonq/internal/audit/verify"
	"github.com/dungeonq/dungeonq/internal/base/canon"
	"github.com/dungeonq/dungeonq/internal/base/refusal"
)

// The files of an assistant proof.
const (
	AssistantReportFile = "report.json"
	ExportedFile        = verify.AssistantEvidenceFile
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

// RejectionCodes gives, for each outcome in which nothing is done, the refusal that the proof must have met.
var RejectionCodes = map[string]string{PolicyBlocked: "SCENARIO_EFFECT_BLOCKED", MappingRejected: "EXECUTION_MAPPING_UNSUPPORTED"}

// An AssistantProof is the content of [AssistantReportFile].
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

const checksNotProven = "That the checks ran: the report is unsigned, and a script played the Owner. " +
	"To see them run, run the proof yourself."

func isAssistantProof(source verify.Source) bool { return source.Has(AssistantReportFile) }

func verifyAssistantProof(source verify.Source) (verify.Result, error) {
	var proof AssistantProof
	if _, err := load(source, AssistantReportFile, &proof); err != nil {
		return verify.Result{}, err
	}
	if err := proof.checkPassed(); err != nil {
		return verify.Result{}, format.At(AssistantReportFile, err)
	}
	source.Contents.Embed(AssistantReportFile, canon.JSON(proof))
	if proof.Outcome == EffectVerified {
		return proof.verifyEffect(source)
	}
	return proof.verifyRejection(source)
}

func (p AssistantProof) checkPassed() error {
	if p.SchemaVersion != AssistantProofVersion {
		return format.ErrUnknown.Withf("schemaVersion must be %s.", AssistantProofVersion)
	}
	knownOutcome := p.Outcome == EffectVerified || RejectionCodes[p.Outcome] != ""
	allPassed := slices.EqualFunc(p.Checks, AssistantChecks(p.Outcome), func(check NamedCheck, name string) bool {
		return check.Name == name && check.Passed
	})
	if !p.Passed || p.HumanPresenceProven || !knownOutcome || !allPassed {
		return format.ErrUnproven.Withf("checks must be those of its outcome, all passed.")
	}
	return nil
}

// verifyRejection checks a proof in which the assistant's request was refused.
func (p AssistantProof) verifyRejection(source verify.Source) (verify.Result, error) {
	var rejection refusal.Error
	if _, err := load(source, RejectionFile, &rejection); err != nil {
		return verify.Result{}, err
	}
	if rejection.Code != RejectionCodes[p.Outcome] {
		return verify.Result{}, format.ErrLink.Withf("%s: error must be %s.", RejectionFile, RejectionCodes[p.Outcome])
	}
	return verify.Result{
		Checked:   []string{"The report's checks passed, and the recorded refusal is the one for " + p.Outcome + "."},
		NotProven: []string{checksNotProven},
	}, nil
}

// verifyEffect checks a proof in which the assistant's request was approved and carried out.
func (p AssistantProof) verifyEffect(source verify.Source) (verify.Result, error) {
	exported, err := source.ReadJSON(ExportedFile, proofLimit)
	if err != nil {
		return verify.Result{}, err
	}
	tampered, err := source.ReadJSON(TamperedFile, proofLimit)
	if err != nil {
		return verify.Result{}, err
	}
	var decoded record.AssistantEvidence
	if err := json.Unmarshal(exported, &decoded); err != nil {
		return verify.Result{}, format.Malformed(ExportedFile, err)
	}
	result, err := verify.AssistantEvidence(exported, source.Key, source.Contents)
	if err != nil {
		return verify.Result{}, format.At(ExportedFile, err)
	}
	if decoded.Response.Draft.ConfigDigest != p.InputDigest {
		return verify.Result{}, format.ErrLink.Withf("%s: inputDigest is not the manifest's configDigest.", AssistantReportFile)
	}
	if _, err := verify.AssistantEvidence(tampered, source.Key, nil); !errors.Is(err, format.ErrSignature) {
		return verify.Result{}, format.ErrLink.Withf("%s does not fail on its signature.", TamperedFile)
	}
	result.Checked = append(result.Checked, "The manifest is for the report's scenario, and the tampered copy fails.")
	result.NotProven = append(result.NotProven, checksNotProven)
	return result, nil
}
