package proof

import (
	"context"
	"fmt"
	"os"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/dungeonq/dungeonq/internal/audit/record"
	"github.com/dungeonq/dungeonq/internal/base/canon"
	"github.com/dungeonq/dungeonq/internal/lab/evidence"
)

// digestOfProgram identifies the binary that a proof is about.
func digestOfProgram(opts Options) (string, error) {
	program, err := os.ReadFile(opts.Command().Path)
	if err != nil {
		return "", fmt.Errorf("read the program under test: %w", err)
	}
	return canon.Sum(program), nil
}

// exportEvidence writes the lab's own records, and returns the content of the proof's
// main file. It does so after a failed check too, since the records help to explain it.
//
// The proof fails if a record cannot be exported, or if `dungeonq verify` would find
// that the records and the main file do not agree.
func (d *defenseProof) exportEvidence(ctx context.Context, programDigest string) evidence.DefenseProof {
	proof := evidence.DefenseProof{
		Run: evidence.Run{
			SchemaVersion:   evidence.DefenseVersion,
			Profile:         record.Synthetic,
			CreatedAt:       d.started.UTC().Format("2006-01-02T15:04:05.000Z"),
			ApprovalMode:    evidence.ScriptedOwner,
			ParticipantMode: evidence.ScriptedActor,
			Claim:           evidence.DefenseClaim,
			Checks:          d.checks,
			Timeline:        d.timeline,
			SourceDigests:   map[string]string{"dungeonq": programDigest},
		},
		IncidentID: d.incidentID,
		WorldID:    d.latestView.worldID,
		Alert:      evidence.Alert{EventID: d.alert.EventID, State: string(d.alert.State), Receipt: d.alert.Receipt},
	}
	if d.request.ID != "" {
		proof.Rotation = evidence.Rotation{
			RequestID:      d.request.ID,
			Manifest:       canon.JSON(d.request.Manifest),
			ManifestDigest: d.request.ManifestDigest,
			Receipt:        canon.JSON(d.request.Receipt),
			Checks:         record.Checks{},
		}
	}
	if len(d.request.Checks) > 0 {
		proof.Rotation.Checks = d.request.Checks
		proof.Checks[evidence.ReadbackCheck].Checks = d.request.Checks
	}

	world, err := d.exportWorld(ctx)
	if err != nil {
		d.fail("Exporting "+evidence.WorldFile+" failed", err)
	} else {
		proof.Evidence.World = canon.Sum(world)
	}
	governance, err := d.exportJournal(ctx)
	if err != nil {
		d.fail("Exporting "+evidence.GovernanceFile+" failed", err)
	} else {
		proof.Evidence.Governance = canon.Sum(governance)
	}
	if d.failure == "" {
		if _, err := proof.Links(world, governance); err != nil {
			d.fail("The evidence does not verify", err)
		}
	}
	proof.Passed = d.failure == ""
	proof.Failure = d.failure
	return proof
}

// exportWorld writes the world's history, and returns it as canonical JSON.
func (d *defenseProof) exportWorld(ctx context.Context) (jsontext.Value, error) {
	bundle, err := d.worldBundle(ctx)
	if err != nil {
		return nil, err
	}
	if err := d.writeJSON(evidence.WorldFile, bundle); err != nil {
		return nil, err
	}
	return canon.Bytes(bundle), nil
}

// exportJournal writes the journal, and returns it as canonical JSON.
func (d *defenseProof) exportJournal(ctx context.Context) (jsontext.Value, error) {
	events, err := d.lab.journal(ctx)
	if err != nil {
		return nil, err
	}
	governance := record.Governance{SchemaVersion: record.GovernanceVersion, Profile: record.Synthetic, Events: events}
	if err := d.writeJSON(evidence.GovernanceFile, governance); err != nil {
		return nil, err
	}
	return canon.Bytes(governance), nil
}
