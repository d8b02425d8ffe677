package asset

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/dungeonq/dungeonq/examples"
	"github.com/dungeonq/dungeonq/internal/audit/record"
	"github.com/dungeonq/dungeonq/internal/base/secret"
	"github.com/dungeonq/dungeonq/internal/lab/scenario"
	"github.com/dungeonq/dungeonq/internal/respond/approval"
	"github.com/dungeonq/dungeonq/internal/respond/target"
)

// fakeProgress keeps a claim's records in memory.
type fakeProgress struct {
	records map[string]secret.Value
	saves   int
	saveErr error
}

func (p *fakeProgress) Load(name string) (secret.Value, bool) {
	value, ok := p.records[name]
	return value, ok
}

func (p *fakeProgress) Save(_ context.Context, _, name string, value secret.Value) error {
	if p.saveErr != nil {
		return p.saveErr
	}
	p.saves++
	p.records[name] = value
	return nil
}

// newClaim returns a claim whose manifest differs for each n.
func newClaim(n int64) (target.Claim, *fakeProgress) {
	progress := &fakeProgress{records: map[string]secret.Value{}}
	return target.Claim{Manifest: record.Manifest{ExpiresAt: n}, Progress: progress}, progress
}

func exampleAnalysis(t *testing.T) *scenario.Result {
	t.Helper()
	analysis, err := scenario.Simulate(examples.Scenario)
	if err != nil {
		t.Fatal(err)
	}
	return analysis
}

func statePath(t *testing.T) string { return filepath.Join(t.TempDir(), "assets.json") }

func mustApply(t *testing.T, a target.Target, claim target.Claim) {
	t.Helper()
	if err := a.Apply(t.Context(), claim); err != nil {
		t.Fatal(err)
	}
}

func wantStatus(t *testing.T, a target.Target, claim target.Claim, want target.ApplyStatus) {
	t.Helper()
	if got, err := a.Lookup(t.Context(), claim); err != nil || got != want {
		t.Errorf("Lookup = %v, %v; want %v", got, err, want)
	}
}

func TestOnlyTheScenariosOwnIsolationIsAllowed(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*scenario.Result)
		want   error
	}{
		"the example":       {func(*scenario.Result) {}, nil},
		"not executable":    {func(r *scenario.Result) { r.Proposal.ExecutableAfterApproval = false }, ErrBlocked},
		"failed assertions": {func(r *scenario.Result) { r.AssertionsPassed = false }, ErrBlocked},
		"another effect":    {func(r *scenario.Result) { r.Proposal.EffectType = "STATIC_DECOY" }, ErrUnsupported},
		"a wider scope":     {func(r *scenario.Result) { r.Proposal.Scope = 2 }, ErrUnsupported},
		"another target":    {func(r *scenario.Result) { r.Proposal.TargetAssetID = "syn-payroll-session" }, ErrUnsupported},
		"already isolated":  {func(r *scenario.Result) { r.Scenario.Environment.Assets[0].InitialState = "ISOLATED" }, ErrUnsupported},
	} {
		analysis := exampleAnalysis(t)
		c.change(analysis)
		a := Targets(statePath(t), analysis)[0].(asset)
		if got := a.Screen(record.Standing{State: Active}); !errors.Is(got, c.want) {
			t.Errorf("%s: the refusal is %v, want %v", name, got, c.want)
		}
	}
}

func TestAContainedAssetTakesNoFurtherRequest(t *testing.T) {
	a := Targets(statePath(t), exampleAnalysis(t))[0].(asset)
	if err := a.Screen(record.Standing{State: Contained, Version: 1}); !errors.Is(err, approval.ErrTargetChanged) {
		t.Errorf("Screen = %v", err)
	}
}

func TestAnAssetIsContainedOnceAndStaysContained(t *testing.T) {
	path := statePath(t)
	a := Targets(path, exampleAnalysis(t))[0]
	claim, progress := newClaim(1)
	wantStatus(t, a, claim, target.Impossible)
	mustApply(t, a, claim)

	restarted := Targets(path, exampleAnalysis(t))[0]
	mustApply(t, restarted, claim)
	wantStatus(t, restarted, claim, target.Applied)
	if checks := restarted.ReadBack(t.Context(), claim).Checks; !checks.Prove(record.Isolate) || progress.saves != 1 {
		t.Errorf("after %d saves, the readbacks are %v", progress.saves, checks)
	}

	other, _ := newClaim(2)
	if restarted.Apply(t.Context(), other) == nil {
		t.Error("a second manifest contained the same asset")
	}
	wantStatus(t, restarted, other, target.Impossible)
}

func TestAReadbackNoticesThatAnotherAssetChanged(t *testing.T) {
	targets := Targets(statePath(t), exampleAnalysis(t))
	first, _ := newClaim(1)
	second, _ := newClaim(2)
	mustApply(t, targets[0], first)
	mustApply(t, targets[1], second)
	if checks := targets[0].ReadBack(t.Context(), first).Checks; !checks[record.AssetContained] || checks[record.OthersUnchanged] {
		t.Errorf("the readbacks are %v", checks)
	}
}

func TestNothingIsContainedUnlessProgressIsSaved(t *testing.T) {
	a := Targets(statePath(t), exampleAnalysis(t))[0]
	claim, progress := newClaim(1)
	progress.saveErr = errors.New("another process holds the claim")
	if err := a.Apply(t.Context(), claim); !errors.Is(err, progress.saveErr) {
		t.Errorf("Apply = %v", err)
	}
	wantStatus(t, a, claim, target.Impossible)
}

func TestADamagedFileProvesNothing(t *testing.T) {
	path := statePath(t)
	if err := os.WriteFile(path, []byte("{"), 0o600); err != nil {
		t.Fatal(err)
	}
	a := Targets(path, exampleAnalysis(t))[0]
	claim, _ := newClaim(1)
	if a.Check(t.Context(), nil) == nil || a.Apply(t.Context(), claim) == nil {
		t.Error("Check or Apply accepted a damaged file")
	}
	if status, err := a.Lookup(t.Context(), claim); err == nil || status != target.Uncertain {
		t.Errorf("Lookup = %v, %v", status, err)
	}
	if readback := a.ReadBack(t.Context(), claim); len(readback.Checks) != 0 || len(readback.Findings) != 1 {
		t.Errorf("ReadBack = %+v", readback)
	}
}
