package proof

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/dungeonq/dungeonq/internal/base/check"
	"github.com/dungeonq/dungeonq/internal/base/refusal"
	"github.com/dungeonq/dungeonq/internal/base/web"
	"github.com/dungeonq/dungeonq/internal/lab/drive"
	"github.com/dungeonq/dungeonq/internal/lab/evidence"
	"github.com/dungeonq/dungeonq/internal/lab/scenario"
)

// These tests need no lab. The end-to-end tests run both proofs against a real one, and make each check fail.

// newTestRun returns a run that knows the secret "hunter2", and the results that it reports.
func newTestRun(t *testing.T) (*run, *[]check.Result) {
	t.Helper()
	var reported []check.Result
	opts := Options{Out: t.TempDir(), Checked: func(c check.Result) { reported = append(reported, c) }}
	r := &run{opts: opts, started: time.Now(), secrets: &secretList{}}
	r.secrets.add("hunter2")
	r.secrets.add("")
	return r, &reported
}

func TestTheFirstFailureEndsTheChecks(t *testing.T) {
	r, reported := newTestRun(t)
	err := r.runChecks(t.Context(), []string{"ONE", "TWO", "THREE"}, []checkFunc{
		func(context.Context) error { return nil },
		func(context.Context) error { return errors.New("the lab said hunter2") },
		func(context.Context) error { t.Error("a check ran after a failure"); return nil },
	})
	if err != nil {
		t.Fatal(err)
	}
	want := []evidence.Check{
		{ID: "ONE", Passed: true}, {ID: "TWO", Seen: "the lab said [secret]"}, {ID: "THREE", Seen: "not run: an earlier check failed"},
	}
	if !sameJSON(r.checks, want) || len(r.timeline) != 1 || len(*reported) != 2 {
		t.Errorf("checks %+v, timeline %+v, reported %+v", r.checks, r.timeline, *reported)
	}
	r.fail("A later step failed", errors.New("too"))
	if err := r.verdict(); !errors.Is(err, ErrFailed) || !strings.HasSuffix(err.Error(), "Check 2, TWO, failed: the lab said [secret]") {
		t.Errorf("the verdict is %v", err)
	}
}

func TestAnInterruptionIsNotAFailedCheck(t *testing.T) {
	r, _ := newTestRun(t)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	err := r.runChecks(ctx, []string{"ONE"}, []checkFunc{func(ctx context.Context) error { cancel(); return ctx.Err() }})
	if !errors.Is(err, context.Canceled) || len(r.checks) != 0 {
		t.Errorf("got %v, with the checks %+v", err, r.checks)
	}
}

func TestAFileThatHoldsASecretIsNotWritten(t *testing.T) {
	r, _ := newTestRun(t)
	if err := r.writeJSON("leak.json", []string{"Bearer hunter2"}); err == nil || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("got %v", err)
	}
	if err := r.writeJSON("clean.json", []string{"nothing"}); err != nil {
		t.Fatal(err)
	}
	if entries, _ := os.ReadDir(r.opts.Out); len(entries) != 1 || entries[0].Name() != "clean.json" {
		t.Errorf("the directory holds %v", entries)
	}
}

func TestALabThatDoesNotStartLeavesNothingBehind(t *testing.T) {
	parent := t.TempDir()
	t.Setenv("TMPDIR", parent)
	opts := Options{
		Out:     filepath.Join(parent, "proof"),
		Command: func(...string) *exec.Cmd { return exec.Command("sh", "-c", "echo out of memory >&2; exit 1") },
	}
	err := withLab(t.Context(), opts, nil, nil, func(*run) error { return nil })
	if err == nil || !strings.Contains(err.Error(), "out of memory") {
		t.Errorf("got %v", err)
	}
	if entries, _ := os.ReadDir(parent); len(entries) > 0 {
		t.Errorf("left behind: %v", entries)
	}
}

func TestOnlyTheWantedRefusalCountsAsADenial(t *testing.T) {
	denied := refusal.New(refusal.Forbidden, "DENIED", "No.")
	if err := expectRefusal("it", fmt.Errorf("call: %w", denied), "DENIED"); err != nil {
		t.Error(err)
	}
	if err := expectUnauthenticated("it", refusal.New(refusal.Unauthenticated, "WHO", "No.")); err != nil {
		t.Error(err)
	}
	for _, got := range []error{nil, context.DeadlineExceeded, refusal.New(refusal.Busy, "BUSY", "Later.")} {
		if expectRefusal("it", got, "DENIED") == nil || expectUnauthenticated("it", got) == nil {
			t.Errorf("%v counted as a denial", got)
		}
	}
}

func TestTheJournalIsReadWholeAndOldestFirst(t *testing.T) {
	pages := map[string]string{
		"/journal":          `{"events":[{"body":{"kind":"C"}},{"body":{"kind":"B"}}],"next":2}`,
		"/journal?before=2": `{"events":[{"body":{"kind":"A"}}]}`,
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, pages[r.URL.RequestURI()])
	}))
	defer server.Close()
	lab := &labProcess{desk: &drive.Owner{Client: web.Client{HTTP: server.Client(), URL: server.URL}}}
	events, err := lab.journal(t.Context())
	var kinds strings.Builder
	for _, event := range events {
		fmt.Fprint(&kinds, event.Body.Kind)
	}
	if err != nil || kinds.String() != "ABC" {
		t.Errorf("got %q, %v", kinds.String(), err)
	}
}

func TestEachOutcomeHasAFunctionForEveryCheck(t *testing.T) {
	isolate := scenario.Proposal{EffectType: "ISOLATE_SESSION", Scope: 1, ExpectedBeforeState: "AVAILABLE", ExecutableAfterApproval: true}
	blocked := isolate
	blocked.ExecutableAfterApproval = false
	tooWide := isolate
	tooWide.Scope = 2
	for want, proposal := range map[string]scenario.Proposal{
		evidence.EffectVerified: isolate, evidence.PolicyBlocked: blocked, evidence.MappingRejected: tooWide,
	} {
		a := &assistantProof{outcome: expectedOutcome(proposal)}
		if a.outcome != want || len(a.allChecks()) != len(evidence.AssistantChecks(want)) {
			t.Errorf("got %s with %d checks, want %s", a.outcome, len(a.allChecks()), want)
		}
	}
}
