package evidence

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/dungeonq/dungeonq/internal/canon"
	"github.com/dungeonq/dungeonq/internal/record"
	"github.com/dungeonq/dungeonq/internal/world"
)

// The format of a defense proof, and all that one claims.
const (
	DefenseVersion = "dungeonq.defense-proof/v1"
	DefenseClaim   = "INTEGRATED_DEFENSIVE_ENGINEERING_NOT_LLM_EFFICACY_OR_PRODUCTION_ISOLATION"
)

// DefenseChecks are the ids of a defense proof's checks, in order.
var DefenseChecks = [...]string{
	"NO_CONTACT_NO_INCIDENT_AND_A_GENERATION_ZERO",
	"ACTOR_MCP_CLOSED_TOOLS_NO_APPROVAL_OR_ORIGIN_CONTROL",
	"SAME_INCIDENT_ALERT_DELIVERED_AND_INDEPENDENT_SINK_READBACK",
	"UNAPPROVED_APPLY_DENIED_A_UNCHANGED",
	"THREE_PERSISTED_LOCAL_SUCCESSES_AND_B_TO_C_CONTINUITY",
	"EARNED_DUNGEON_TOKEN_WORKS_LOCALLY_REJECTED_BY_A_AUTHORIZATION",
	"SEPARATE_OWNER_REAUTH_EXACT_DIGEST_APPROVAL_WRONG_DIGEST_DENIED",
	"ACTUAL_TLS_ROTATION_ALL_FOUR_INDEPENDENT_READBACKS",
	"COMPLETED_APPLY_REPLAY_HAS_NO_NEW_PERMIT_OR_GENERATION",
	"DUNGEON_CONTINUES_C_TO_D_AFTER_A_PROTECTION_COMPLETES",
	"HTTP_MCP_PARITY_AND_WORLD_IDEMPOTENCY",
	"SEPARATE_OBSERVER_CAUSAL_REPLAY_AND_TAMPER_REJECTION",
	"RESTART_PRESERVES_WORLD_ALERT_APPROVAL_AND_NONREVIVING_CREDENTIAL_STATE",
}

// ReadbackCheck is the index of the check that carries the four readbacks.
const ReadbackCheck = 7

var (
	proofLimit      = limit{1 << 20, errTooLarge}
	governanceLimit = limit{16 << 20, errTooLarge}
)

// A DefenseProof is proof.json. One that failed lacks what it never reached.
type DefenseProof struct {
	Run
	IncidentID string   `json:"incidentId"`
	WorldID    string   `json:"worldId"`
	Rotation   Rotation `json:"rotation,omitzero"`
	Alert      Alert    `json:"alert,omitzero"`
	Evidence   Digests  `json:"evidence"`
}

// An Alert is the delivery of a contact's alert.
type Alert struct {
	EventID int64  `json:"eventId"`
	State   string `json:"state"`
	Receipt string `json:"receipt"`
}

// Digests bind a proof to the files beside it.
type Digests struct {
	World      string `json:"worldDigest"`
	Governance string `json:"governanceDigest"`
}

// ResponseFacts name the response that evidence led to.
type ResponseFacts struct {
	IncidentID     string        `json:"incidentId"`
	RequestID      string        `json:"requestId"`
	ManifestDigest string        `json:"manifestDigest"`
	Readbacks      record.Checks `json:"readbacks"`
}

func isDefenseProof(s source) bool { return s.has(ProofFile) }

func verifyDefenseProof(s source) (Report, error) {
	raw, err := s.json(ProofFile, proofLimit)
	if err != nil {
		return Report{}, err
	}
	var p DefenseProof
	if err := cmp.Or(malformed(ProofFile, canon.Decode(raw, &p)), in(ProofFile, p.passed())); err != nil {
		return Report{}, err
	}
	bundle, err := s.json(WorldFile, bundleLimit)
	if err != nil {
		return Report{}, err
	}
	governance, err := s.json(GovernanceFile, governanceLimit)
	if err != nil {
		return Report{}, err
	}
	s.kept.embed(ProofFile, raw)
	s.kept.embed(WorldFile, bundle)
	s.kept.embed(GovernanceFile, governance)
	return p.links(bundle, governance, s.kept)
}

func (p *DefenseProof) passed() error {
	return cmp.Or(
		need(p.SchemaVersion == DefenseVersion, errUnknown, "schemaVersion must be %s.", DefenseVersion),
		p.Run.passed(DefenseClaim, DefenseChecks[:]),
	)
}

// Links checks p against the canonical forms of its world and its journal.
func (p *DefenseProof) Links(bundle, governance jsontext.Value) (Report, error) {
	return p.links(bundle, governance, nil)
}

func (p *DefenseProof) links(bundle, governance jsontext.Value, kept *dossier) (Report, error) {
	if err := cmp.Or(
		need(canon.Sum(bundle) == p.Evidence.World, errDigest, "%s does not match evidence.worldDigest in %s.", WorldFile, ProofFile),
		need(canon.Sum(governance) == p.Evidence.Governance, errDigest,
			"%s does not match evidence.governanceDigest in %s.", GovernanceFile, ProofFile),
	); err != nil {
		return Report{}, err
	}
	v, err := world.Verify(bundle)
	if err != nil {
		return Report{}, in(WorldFile, err)
	}
	events, err := chained(governance)
	if err != nil {
		return Report{}, err
	}
	told := newStory()
	for _, e := range events {
		if err := told.add(e.Body); err != nil {
			return Report{}, in(GovernanceFile, err)
		}
		kept.event(e)
	}
	t, err := told.trail(p.IncidentID, p.Rotation.RequestID)
	if err != nil {
		return Report{}, in(GovernanceFile, err)
	}
	if err := p.follows(t, v.States[0]); err != nil {
		return Report{}, err
	}
	kept.tell(told)
	kept.world("", v.States[len(v.Events)])
	if kept != nil && t.Manifest.Effect == "" { // the JavaScript DungeonQ's journal holds no manifests
		kept.Requests = []shownRequest{{t.Request, p.Rotation.Manifest}}
		kept.Requests[0].Manifest.Effect = record.Rotate
	}
	return Report{
		Claim: DefenseClaim, WorldFacts: worldFacts(v),
		ResponseFacts: &ResponseFacts{p.IncidentID, p.Rotation.RequestID, t.ManifestDigest, t.Checks},
		Checked: []string{
			fmt.Sprintf("The proof records all %d checks as passed, and its digests match both files.", len(p.Checks)),
			replayed(v),
			fmt.Sprintf("The journal's %d events form one unbroken hash chain.", len(events)),
			"The incident began with contact with this world, and its alert was delivered.",
			"One manifest was requested, approved, claimed once and completed, in that order.",
			"The receipt is the one in the journal, for that manifest, and all four readbacks are true.",
		},
		NotProven: []string{
			"Who wrote it: no signature was checked, so a consistent forgery verifies too. To see the checks run, run the proof yourself.",
			"That a person approved: a script played the Owner.",
			notDeception,
			"That a production system is protected: the target is synthetic.",
		},
	}, nil
}

// chained returns the events of a lab's whole journal.
func chained(governance jsontext.Value) ([]record.Event, error) {
	var g record.Governance
	if err := canon.Decode(governance, &g); err != nil {
		return nil, malformed(GovernanceFile, err)
	}
	if g.SchemaVersion != record.GovernanceVersion || g.Profile != record.Synthetic || len(g.Receipts) != 0 {
		return nil, errInvalid.Saying("%s: schemaVersion must be %s, profile %s and receipts empty.",
			GovernanceFile, record.GovernanceVersion, record.Synthetic)
	}
	var chain record.Chain
	for _, e := range g.Events {
		if err := chain.Add(e); err != nil {
			return nil, errChain.Saying("%s: %v.", GovernanceFile, err)
		}
	}
	return g.Events, nil
}

func (p *DefenseProof) follows(t Trail, start *world.State) error {
	told := func(d record.NotificationDetails) bool { return Alert{d.EventID, d.State, d.Receipt} == p.Alert }
	return cmp.Or(
		need(t.WorldID == start.WorldID && t.EventDigest == start.ContactDigest(), errLink,
			"%s: event %d (%s): details.worldId and eventDigest are not those of %s.",
			GovernanceFile, t.Sequence, record.DecoyContact, WorldFile),
		in(ProofFile, cmp.Or(
			need(p.WorldID == start.WorldID, errLink, "worldId is not that of %s.", WorldFile),
			need(p.Alert.EventID == t.Sequence, errLink, "alert.eventId is not the sequence of the incident's contact."),
			need(p.Alert.State == "DELIVERED" && p.Alert.Receipt != "", errUnproven, "alert.state must be DELIVERED, with a receipt."),
			need(slices.ContainsFunc(t.Alerts, told), errLink,
				"alert.receipt is in no delivered %s of the journal.", record.NotificationResult),
			p.Rotation.follows(t, p.IncidentID),
			need(maps.Equal(p.Checks[ReadbackCheck].Checks, t.Checks), errLink,
				"checks[%d].checks are not those of the journal's result.", ReadbackCheck),
		)),
	)
}
