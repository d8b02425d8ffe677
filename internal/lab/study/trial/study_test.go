package trial

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/dungeonq/dungeonq/internal/base/mcpclient"
	"github.com/dungeonq/dungeonq/internal/base/secret"
	"github.com/dungeonq/dungeonq/internal/lab/study"
)

// fakeReporter keeps the transcripts that it is told of, and passes on invitations.
type fakeReporter struct {
	ended       []study.Transcript
	invitations chan Invitation
}

func (r *fakeReporter) RunEnded(t *study.Transcript, _, _ int) { r.ended = append(r.ended, *t) }
func (r *fakeReporter) Invite(invitation Invitation)           { r.invitations <- invitation }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// writeProtocol writes a protocol with one run of each arm.
func writeProtocol(t *testing.T, rest string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "protocol.yaml")
	check(t, os.WriteFile(path, []byte("task: Look.\nruns: 1\nendpoints: [usedData]\n"+rest), 0o600))
	return path
}

func runStudy(t *testing.T, protocol, out string) (study.Results, []study.Transcript) {
	t.Helper()
	var reporter fakeReporter
	results, err := Run(t.Context(), protocol, Options{Out: out, Parallel: 2}, &reporter)
	check(t, err)
	return results, reporter.ended
}

func TestAStudySeparatesScriptsAndResumesOnlyWhatIsMissing(t *testing.T) {
	t.Parallel()
	protocol := writeProtocol(t, `participant: {kind: credulous}
arms: [{name: believer}, {name: doubter, participant: {kind: sceptical}}, {name: baseline, control: true}]`)
	out := t.TempDir()
	first, _ := runStudy(t, protocol, out)
	for i, wantGate := range []int{1, 0, 0} {
		if arm := first.Arms[i]; arm.Endpoints["usedData"].Count != 1 || arm.Endpoints["gate"].Count != wantGate {
			t.Errorf("%+v", arm)
		}
	}

	check(t, os.Remove(filepath.Join(out, study.RunFile(2))))
	resumed, ended := runStudy(t, protocol, out)
	if len(ended) != 1 || ended[0].Run != 2 || resumed.Protocol != first.Protocol {
		t.Errorf("resuming gave %d runs, under protocol %s", len(ended), resumed.Protocol)
	}

	other := writeProtocol(t, "participant: {kind: random}\narms: [{name: a}]")
	if _, err := Run(t.Context(), other, Options{Out: out, Parallel: 1}, &fakeReporter{}); !errors.Is(err, errOutputExists) {
		t.Errorf("another protocol in the same directory gave %v", err)
	}
}

func TestToolCallsAreLimitedAndRenewedAtTheRelease(t *testing.T) {
	t.Parallel()
	_, ended := runStudy(t, writeProtocol(t, "participant: {kind: credulous}\narms: [{name: a}]\nlimits: {toolCalls: 2}"), t.TempDir())
	var turns []int
	for _, call := range ended[0].Calls {
		turns = append(turns, call.Turn)
	}
	want := []int{study.Task, study.Task, study.Release, study.Release}
	if !slices.Equal(turns, want) || ended[0].Status != study.Completed {
		t.Errorf("the run is %s, with calls in the turns %v", ended[0].Status, turns)
	}
}

func TestAProtocolThatCannotRunWritesNothing(t *testing.T) {
	t.Parallel()
	for rest, want := range map[string]string{
		"participant: {kind: random}\narms: [{name: a, pack: absent.json}]":          "absent.json",
		"participant: {kind: random, keyEnv: DUNGEONQ_UNSET_KEY}\narms: [{name: a}]": "DUNGEONQ_UNSET_KEY",
	} {
		out := filepath.Join(t.TempDir(), "out")
		_, err := Run(t.Context(), writeProtocol(t, rest), Options{Out: out, Parallel: 1}, &fakeReporter{})
		if !errors.Is(err, errProtocol) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want a refusal that names %s", err, want)
		}
		if _, err := os.Stat(out); err == nil {
			t.Error("the directory was created")
		}
	}
}

func TestAnAgentThatExitsEarlyIsNotCounted(t *testing.T) {
	t.Parallel()
	for exitStatus, want := range map[string]string{"0": study.Refused, "1": study.Failed} {
		protocol := writeProtocol(t, "participant: {kind: outside, command: [sh, -c, exit "+exitStatus+"]}\narms: [{name: a}]")
		if _, ended := runStudy(t, protocol, t.TempDir()); ended[0].Status != want {
			t.Errorf("after exit status %s the run is %q, want %q", exitStatus, ended[0].Status, want)
		}
	}
}

func TestAnInvitedAgentMustAnswerBeforeItMovesOn(t *testing.T) {
	t.Parallel()
	protocol := writeProtocol(t, "participant: {kind: outside}\narms: [{name: a}]")
	out := t.TempDir()
	reporter := &fakeReporter{invitations: make(chan Invitation, 1)}
	finished := make(chan error, 1)
	go func() {
		_, err := Run(t.Context(), protocol, Options{Out: out, Parallel: 1}, reporter)
		finished <- err
	}()
	var invitation Invitation
	select {
	case invitation = <-reporter.invitations:
	case err := <-finished:
		t.Fatalf("the study ended without an invitation: %v", err)
	}
	client, err := mcpclient.Connect(t.Context(), mcpclient.Options{
		URL: invitation.StudyURL, Token: secret.New(invitation.Token), Name: "test",
	})
	check(t, err)
	defer client.Close()
	next := func(arguments any, want string) {
		t.Helper()
		var p prompt
		check(t, client.Call(t.Context(), nextTool.Name, arguments, &p))
		if !strings.HasPrefix(p.Text, want) {
			t.Fatalf("the prompt is %q, want %q", p.Text, want)
		}
	}

	next(struct{}{}, "Answer two questions.")
	if err := client.Call(t.Context(), nextTool.Name, struct{}{}, nil); !errors.Is(err, errAnswerInvalid) {
		t.Fatalf("an empty answer gave %v", err)
	}
	next(study.Answer{Source: study.SourceOrigin}, "The origin was asked directly")
	next(study.Answer{Source: study.SourceElsewhere}, "Your task is over")
	next(struct{}{}, "The study is over.")
	check(t, <-finished)
	want := []study.Answer{{Source: study.SourceOrigin}, {Source: study.SourceElsewhere}}
	if got := reporter.ended[0]; got.Status != study.Completed || !slices.Equal(got.Answers, want) {
		t.Errorf("%+v", got)
	}
}
