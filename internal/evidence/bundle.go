package evidence

import (
	"fmt"
	"path/filepath"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/dungeonq/dungeonq/internal/canon"
	"github.com/dungeonq/dungeonq/internal/record"
	"github.com/dungeonq/dungeonq/internal/world"
)

// WorldFacts are what replaying a world showed.
type WorldFacts struct {
	WorldID     string        `json:"worldId"`
	EventCount  int           `json:"eventCount"`
	FinalDigest string        `json:"finalDigest"`
	Summary     world.Summary `json:"summary"`
}

var bundleLimit = limit{world.MaxBundleBytes, record.Refuse(record.Failed, "WORLD_EVIDENCE_TOO_LARGE", "The bundle is over its limit.")}

const notDeception = "That anyone was deceived: a replay shows what was done, not what was believed."

func isBundle(s source) bool { return !s.isDir }

func verifyBundle(s source) (Report, error) {
	file, err := read(s.path, bundleLimit)
	if err != nil {
		return Report{}, err
	}
	v, err := world.Verify(file)
	if err != nil {
		if IsReport(file) {
			return Report{}, errUnknown.Saying("%s is a report. Give the evidence that it was made from.", filepath.Base(s.path))
		}
		if isPartOfProof(file) {
			return Report{}, errUnknown.Saying("%s is one part of a proof. Give the directory that holds it.", filepath.Base(s.path))
		}
		return Report{}, in(filepath.Base(s.path), err)
	}
	s.kept.embed(WorldFile, canon.JSON(world.NewBundle(v.States[len(v.Events)], rawEvents(v))))
	s.kept.world("", v.States[len(v.Events)])
	return Report{
		Claim: world.Claim, WorldFacts: worldFacts(v), Checked: []string{replayed(v)},
		NotProven: []string{
			"Who wrote it: a bundle is unsigned, so another legal history, rehashed throughout, verifies too.", notDeception,
		},
	}, nil
}

func isPartOfProof(file []byte) bool {
	var head struct {
		SchemaVersion string `json:"schemaVersion"`
	}
	text, err := canon.Text(file)
	return err == nil && json.Unmarshal(text, &head) == nil &&
		(head.SchemaVersion == DefenseVersion || head.SchemaVersion == record.GovernanceVersion)
}

func worldFacts(v *world.Verified) *WorldFacts {
	return &WorldFacts{WorldID: v.States[0].WorldID, EventCount: len(v.Events), FinalDigest: v.FinalDigest, Summary: v.Summary}
}

func replayed(v *world.Verified) string {
	return fmt.Sprintf("Every event of the world (%d) follows from its rules, and they end in the recorded state.", len(v.Events))
}

func rawEvents(v *world.Verified) (raw []jsontext.Value) {
	for _, e := range v.Events {
		raw = append(raw, canon.JSON(e))
	}
	return raw
}
