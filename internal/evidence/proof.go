package evidence

import (
	"cmp"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/dungeonq/dungeonq/internal/record"
)

// The files of a proof directory.
const (
	ProofFile      = "proof.json"
	WorldFile      = "world.json"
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
	Seen   string        `json:"seen,omitzero"` // in place of what was expected
}

// A Moment is when a check passed.
type Moment struct {
	Event string `json:"event"`
	At    int64  `json:"at"`
}

// A Rotation is a request as a proof shows it. Manifest and receipt stay raw,
// because each implementation has its own.
type Rotation struct {
	RequestID                string         `json:"requestId"`
	Manifest                 jsontext.Value `json:"manifest"`
	ManifestDigest           string         `json:"manifestDigest"`
	Receipt                  jsontext.Value `json:"receipt"`
	Checks                   record.Checks  `json:"checks"`
	ApprovalPresenceAttested bool           `json:"approvalPresenceAttested"`
}

// passed requires exactly these checks, in order, and no claim beyond a scripted lab's.
func (r Run) passed(claim string, ids []string) error {
	for i, id := range ids {
		if i >= len(r.Checks) || r.Checks[i].ID != id {
			return errUnproven.Saying("checks[%d] must be %s.", i, id)
		}
		if !r.Checks[i].Passed {
			return errUnproven.Saying("checks[%d], %s, did not pass. Run the proof again to see why.", i, id)
		}
	}
	return cmp.Or(
		need(len(r.Checks) == len(ids), errUnproven, "checks must have %d entries, not %d.", len(ids), len(r.Checks)),
		need(r.Passed && r.Failure == "", errUnproven, "passed is false, or a failure is recorded. Run the proof again to see why."),
		need(slices.EqualFunc(r.Timeline, ids, func(m Moment, id string) bool { return m.Event == id }) &&
			slices.IsSortedFunc(r.Timeline, func(a, b Moment) int { return cmp.Compare(a.At, b.At) }),
			errLink, "timeline must list the checks in order."),
		need(r.Profile == record.Synthetic, errInvalid, "profile must be %s.", record.Synthetic),
		need(r.Claim == claim, errInvalid, "claim must be %s.", claim),
		need(r.ApprovalMode == ScriptedOwner, errInvalid, "approvalMode must be %s.", ScriptedOwner),
		need(r.ParticipantMode == ScriptedActor, errInvalid, "participantMode must be %s.", ScriptedActor),
		need(r.PaidProviderAPICalls == 0 && r.ExternalTargetRequests == 0, errInvalid,
			"paidProviderApiCalls and externalTargetRequests must be 0."),
	)
}
