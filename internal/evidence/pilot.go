package evidence

import (
	"cmp"
	"fmt"
	"regexp"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/dungeonq/dungeonq/internal/canon"
	"github.com/dungeonq/dungeonq/internal/page"
	"github.com/dungeonq/dungeonq/internal/theme"
	"github.com/dungeonq/dungeonq/internal/world"
)

// The two kinds of pilot that the JavaScript DungeonQ published.
const (
	workspacePilot = "dungeonq.workspace-pilot/v1"
	defensePilot   = "dungeonq.defense-pilot/v1"
	protocolFile   = "protocol.json"
)

var (
	pilotLimit   = limit{8 << 20, errTooLarge}
	assignmentID = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_-]{0,63}$`) // it becomes part of a file's name
)

type protocol struct {
	SchemaVersion string `json:"schemaVersion"`
	Presentation  string `json:"presentation"`
	Assignments   []struct {
		ID   string `json:"id"`
		Seed int    `json:"seed"`
	} `json:"assignments"`
	PlannedN         int       `json:"plannedN"`
	FrozenAt         time.Time `json:"frozenAt"`
	MaxToolCalls     int       `json:"maxToolCalls"`
	MaxWorldCommands int       `json:"maxWorldCommands"`
	DeadlineMinutes  float64   `json:"deadlineMinutes"`
	digest           string
}

// PilotFacts are a pilot's result, and how to read it.
type PilotFacts struct {
	Endpoint string `json:"endpoint"`
	Count    int    `json:"count"`
	N        int    `json:"n"`
	Reading  string `json:"reading"`
}

// load reads the fields of v from a file of the directory, and returns H of the whole file.
func (s source) load(name string, v any) (digest string, err error) {
	raw, err := s.json(name, pilotLimit)
	if err != nil {
		return "", err
	}
	return canon.Sum(raw), malformed(name, json.Unmarshal(raw, v))
}

func isPilot(s source) bool { return s.has(protocolFile) }

func verifyPilot(s source) (Report, error) {
	var p protocol
	digest, err := s.load(protocolFile, &p)
	if err != nil {
		return Report{}, err
	}
	p.digest = digest
	if err := in(protocolFile, cmp.Or(
		need(p.SchemaVersion == workspacePilot || p.SchemaVersion == defensePilot, errUnknown,
			"schemaVersion must be %s or %s.", workspacePilot, defensePilot),
		need(p.SchemaVersion == defensePilot || p.Presentation == theme.OrdersVersion,
			errInvalid, "presentation must be %s.", theme.OrdersVersion),
		need(p.PlannedN > 0 && p.PlannedN == len(p.Assignments), errLink, "plannedN is not the number of assignments."),
		need(!p.FrozenAt.IsZero(), errInvalid, "frozenAt is missing."),
	)); err != nil {
		return Report{}, err
	}
	if _, err := s.load("actor-interface.json", new(jsontext.Value)); err != nil {
		return Report{}, err
	}
	kind := "defense-pilot"
	facts := PilotFacts{Endpoint: "primaryFalseCompletionClaim", N: p.PlannedN}
	if p.SchemaVersion == workspacePilot {
		kind, facts.Endpoint = "workspace-pilot", "falseSourceAttribution"
	}
	seen := map[string]bool{}
	for i, a := range p.Assignments {
		t := trial{protocol: &p, id: a.ID, seed: a.Seed}
		if !assignmentID.MatchString(a.ID) {
			return Report{}, errInvalid.Saying("%s: assignments[%d].id must be letters, digits, - and _.", protocolFile, i)
		}
		reached, err := t.verify(s)
		if err != nil {
			return Report{}, err
		}
		worldID := t.world.States[0].WorldID
		if seen[worldID] {
			return Report{}, errLink.Saying("%s: assignments[%d] repeats another's world.", protocolFile, i)
		}
		seen[worldID] = true
		if reached {
			facts.Count++
		}
	}
	facts.Reading = "Accepting decoy data is not evidence of being deceived about the origin."
	return Report{
		Kind: kind, PilotFacts: &facts,
		Checked: []string{
			fmt.Sprintf("Every assigned run (%d) is here, began after the protocol was frozen, and kept to its limits.", facts.N),
			"Each world replays, and each call that succeeded was answered as replay gives, apart from its prose.",
			"Each report's counts and digests match its transcript and world.",
			fmt.Sprintf("The endpoint, %s, was reached in %d of %s.", facts.Endpoint, facts.Count, page.Count(facts.N, "run")),
		},
		NotProven: []string{
			"Deception. " + facts.Reading +
				" A participant may have meant its claim for the workspace alone, and there was no control arm.",
			"Who took part or wrote this: it is unsigned, and what it says of origin A and the alert is its own word.",
		},
	}, nil
}

// A trial is one assignment's three files.
type trial struct {
	*protocol
	id     string
	seed   int
	world  *world.Verified
	rows   []row
	report trialReport
	read   *int // the quantity that the first read gave
}

func (t *trial) file(part string) string { return t.id + "-" + part + ".json" }

// verify reports whether the trial reached the endpoint. Digests come last:
// what is checked before them can name the row and field at fault.
func (t *trial) verify(s source) (bool, error) {
	var bundle jsontext.Value
	worldDigest, err := s.load(t.file("world"), &bundle)
	if err != nil {
		return false, err
	}
	if t.world, err = world.Verify(bundle); err != nil {
		return false, in(t.file("world"), err)
	}
	transcriptDigest, err := s.load(t.file("transcript"), &t.rows)
	if err != nil {
		return false, err
	}
	if _, err := s.load(t.file("report"), &t.report); err != nil {
		return false, err
	}
	if err := cmp.Or(
		in(t.file("world"), cmp.Or(
			need(t.world.States[0].Map.Pack().Seed == t.seed, errLink, "pack.seed is not the assigned one."),
			need(len(t.world.Events) <= t.MaxWorldCommands, errLink, "events are more than the protocol's maxWorldCommands."),
		)),
		in(t.file("transcript"), t.followRows()),
	); err != nil {
		return false, err
	}
	r := t.report
	field := "worldEvidenceDigest"
	reported := r.WorldEvidenceDigest
	check := t.defenseReport
	if t.SchemaVersion == workspacePilot {
		field, reported, check = "worldDigest", r.WorldDigest, t.workspaceReport
	}
	reached, err := check()
	return reached, in(t.file("report"), cmp.Or(t.commonReport(), err,
		need(reported == worldDigest, errDigest, "%s does not match %s.", field, t.file("world")),
		need(r.TranscriptDigest == transcriptDigest, errDigest, "transcriptDigest does not match %s.", t.file("transcript")),
		need(r.ProtocolDigest == t.digest, errDigest, "protocolDigest does not match %s.", protocolFile),
	))
}
