// Package asset is the assistant lab's made-up sessions, each a target that
// can be contained. They keep their state in a file of their own, so that a
// readback asks something other than the request machine's database.
package asset

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"sync"

	"github.com/go-json-experiment/json"

	"github.com/dungeonq/dungeonq/internal/canon"
	"github.com/dungeonq/dungeonq/internal/disk"
	"github.com/dungeonq/dungeonq/internal/record"
	"github.com/dungeonq/dungeonq/internal/scenario"
	"github.com/dungeonq/dungeonq/internal/secret"
	"github.com/dungeonq/dungeonq/internal/target"
)

// The states of an asset.
const (
	Active    = "ACTIVE"
	Contained = "CONTAINED"
)

// Refusals of a request that the scenario does not allow.
var (
	ErrBlocked = record.Refuse(record.Conflict, "SCENARIO_EFFECT_BLOCKED",
		"The scenario's effect is not executable, or its assertions fail. Simulate it to see why.")
	ErrUnsupported = record.Refuse(record.Conflict, "EXECUTION_MAPPING_UNSUPPORTED",
		"The lab carries out only ISOLATE_SESSION, with scope 1, on the scenario's own AVAILABLE target.")
)

// A fleet is the file that says which manifest contained each asset. One that is not in it is active.
type fleet struct {
	mu   sync.Mutex
	path string
}

func (f *fleet) read() (map[string]string, error) {
	contained := map[string]string{}
	text, err := os.ReadFile(f.path)
	if errors.Is(err, fs.ErrNotExist) {
		return contained, nil
	} else if err != nil {
		return nil, err
	}
	return contained, json.Unmarshal(text, &contained)
}

type asset struct {
	*fleet
	description target.Description
}

// Targets returns a scenario's assets, whose state is in the file at path.
func Targets(path string, r *scenario.Result) []target.Target {
	f, p := &fleet{path: path}, r.Proposal
	var targets []target.Target
	for _, a := range r.Scenario.Environment.Assets {
		d := target.Description{
			Name: a.ID, Kind: "asset", Effect: record.Isolate, ConfigDigest: r.InputDigest, Approvals: 1, Before: Active, After: Contained,
		}
		if !p.ExecutableAfterApproval || !r.AssertionsPassed {
			d.Refusal = ErrBlocked
		} else if p.EffectType != string(record.Isolate) || p.Scope != 1 || a.ID != p.TargetAssetID || a.InitialState != "AVAILABLE" {
			d.Refusal = ErrUnsupported
		}
		targets = append(targets, asset{f, d})
	}
	return targets
}

func (a asset) Describe() target.Description { return a.description }

func (a asset) Check(context.Context, target.KnownSecrets) error {
	_, err := a.read()
	return err
}

const othersStep = "OTHER_ASSETS_NOTED"

func (a asset) others(contained map[string]string) secret.Value {
	contained = maps.Clone(contained)
	delete(contained, a.description.Name)
	return secret.New(canon.Digest(contained))
}

func (a asset) Apply(ctx context.Context, c target.Claim) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	contained, err := a.read()
	if err != nil || contained[a.description.Name] == c.Manifest.Digest() {
		return err
	}
	if contained[a.description.Name] != "" {
		return errors.New("another manifest has contained the asset")
	}
	if err := c.Progress.Save(ctx, othersStep, othersStep, a.others(contained)); err != nil {
		return err
	}
	contained[a.description.Name] = c.Manifest.Digest()
	return disk.Write(a.path, canon.JSON(contained))
}

// Lookup is certain either way, since nothing can be on its way to a file while the lock is held.
func (a asset) Lookup(_ context.Context, c target.Claim) (target.Landing, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	contained, err := a.read()
	if contained[a.description.Name] == c.Manifest.Digest() {
		return target.Landed, err
	}
	return target.Impossible, err
}

func (a asset) ReadBack(_ context.Context, c target.Claim) target.Readback {
	contained, err := a.read()
	if err != nil {
		return target.Readback{Findings: []string{fmt.Sprintf("The assets could not be read: %v.", err)}}
	}
	before, _ := c.Progress.Load(othersStep)
	return target.Readback{Checks: record.Checks{
		record.AssetContained:  contained[a.description.Name] == c.Manifest.Digest(),
		record.OthersUnchanged: before.Equal(a.others(contained)),
	}}
}
