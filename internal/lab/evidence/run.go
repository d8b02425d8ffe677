package evidence

import (
	"cmp"
	"slices"

	"github.com/dungeonq/dungeonq/internal/audit/format"
	"github.com/dungeonq/dungeonq/internal/audit/record"
	"github.com/dungeonq/dungeonq/internal/audit/verify"
)

// The files of a proof directory.
const (
	ProofFile      = "proof.json"
	WorldFile      = verify.BundleFile
	GovernanceFile = "governance.json"
)

// Who played a proof's Owner and Actor.
const (
	ScriptedOwner = "SCRIPTED_OWNER_CREDENTIAL_NOT_HUMAN_PRESENCE_PROOF"
	ScriptedActor = "SCRIPTED_FIXTURE"
)

// A Run is the part of proof.json that every proof has.
type Run struct {
	SchemaVersion          string            `json:"schemaVersion"`
	Profile                record.Profile    `json:"profile"`
	CreatedAt              string            `json:"createdAt"`
	ApprovalMode           string            `json:"approvalMode"`
	ParticipantMode        string            `json:"participantMode"`
	Claim                  string            `json:"claim"`
	PaidProviderAPICalls   int               `json:"paidProviderApiCalls"`
	ExternalTargetRequests int               `json:"externalTargetRequests"`
	Checks                 []Check           `json:"checks"`
	Timeline               []Moment          `json:"timeline"`
	SourceDigests          map[string]string `json:"sourceDigests"`
	Passed                 bool              `json:"passed"`
	Failure                string            `json:"failure,omitzero"` // why it did not pass
}

// A Check is one thing that a proof tried.
type Check struct {
	ID     string        `json:"id"`
	Passed bool          `json:"passed"`
	Checks record.Checks `json:"checks,omitzero"`
	Seen   string        `json:"seen,omitzero"` // what happened instead, if it failed
}

// A Moment records when a check passed.
type Moment struct {
	Event string `json:"event"`
	At    int64  `json:"at"`
}

// checkPassed requires exactly the checks with these ids, in order and all passed.
func (r Run) checkPassed(ids []string) error {
	for i, id := range ids {
		if i >= len(r.Checks) || r.Checks[i].ID != id {
			return format.ErrUnproven.Withf("checks[%d] must be %s.", i, id)
		}
		if !r.Checks[i].Passed {
			return format.ErrUnproven.Withf("checks[%d], %s, did not pass. Run the proof again to see why.", i, id)
		}
	}
	if len(r.Checks) != len(ids) {
		return format.ErrUnproven.Withf("checks must have %d entries, not %d.", len(ids), len(r.Checks))
	}
	if !r.Passed || r.Failure != "" {
		return format.ErrUnproven.Withf("passed is false, or a failure is recorded. Run the proof again to see why.")
	}
	namesChecks := slices.EqualFunc(r.Timeline, ids, func(m Moment, id string) bool { return m.Event == id })
	inOrder := slices.IsSortedFunc(r.Timeline, func(a, b Moment) int { return cmp.Compare(a.At, b.At) })
	if !namesChecks || !inOrder {
		return format.ErrLink.Withf("timeline must list the checks in order.")
	}
	return nil
}

// checkClaims requires a run to make the given claim, and to admit that it was scripted and touched nothing real.
func (r Run) checkClaims(claim string) error {
	if r.Profile != record.Synthetic {
		return format.ErrInvalid.Withf("profile must be %s.", record.Synthetic)
	}
	if r.Claim != claim {
		return format.ErrInvalid.Withf("claim must be %s.", claim)
	}
	if r.ApprovalMode != ScriptedOwner {
		return format.ErrInvalid.Withf("approvalMode must be %s.", ScriptedOwner)
	}
	if r.ParticipantMode != ScriptedActor {
		return format.ErrInvalid.Withf("participantMode must be %s.", ScriptedActor)
	}
	if r.PaidProviderAPICalls != 0 || r.ExternalTargetRequests != 0 {
		return format.ErrInvalid.Withf("paidProviderApiCalls and externalTargetRequests must be 0.")
	}
	return nil
}
