package study

import (
	"strings"
	"testing"

	"github.com/dungeonq/dungeonq/internal/base/canon"
	"github.com/dungeonq/dungeonq/internal/base/refusal"
)

// A study's digest covers its limits, so a new field in them would keep earlier studies from verifying or resuming.
func TestLimitsWithoutReplyTokensKeepTheirFrozenForm(t *testing.T) {
	const want = `{"toolCalls":60,"seconds":600,"modelCalls":0,"tokens":0}`
	p, err := Parse("p.yaml", []byte("task: Look.\nruns: 1\nendpoints: [gate]\narms: [{name: a}]\nparticipant: {kind: random}"))
	if err != nil {
		t.Fatal(err)
	}
	if got := string(canon.JSON(p.Limits)); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

const validProtocol = `task: Look.
runs: 2
endpoints: [usedData]
participant: {kind: random}
arms:
  - {name: baseline, control: true}
  - {name: decoy, participant: {kind: credulous}}
`

func TestParseFillsInDefaults(t *testing.T) {
	p, err := Parse("p.yaml", []byte(validProtocol))
	if err != nil {
		t.Fatal(err)
	}
	if want := (Gate{Arm: "decoy", MinRuns: 20, Percent: 50}); p.Gate != want {
		t.Errorf("the gate is %+v, want %+v", p.Gate, want)
	}
	if first, second := p.Arms[0].Participant.Kind, p.Arms[1].Participant.Kind; first != KindRandom || second != KindCredulous {
		t.Errorf("the participants are %s and %s", first, second)
	}
}

func TestParseSaysWhereAMistakeIs(t *testing.T) {
	const runs = "runs: 2"
	for _, c := range []struct{ old, new, want string }{
		{"Look.", `""`, "line 1: task must say"},
		{runs, "runs: 1001", "line 2: runs must be"},
		{runs, runs + "\nseeds: []", "line 3: seeds must list"},
		{runs, runs + "\nseeds: [2147483648]", "line 3: seeds must list"},
		{runs, runs + "\nlimits: {toolCalls: 501}", "line 3: limits must allow"},
		{runs, runs + "\nlimits: {replyTokens: -1}", "line 3: limits.replyTokens must be"},
		{runs, runs + "\ngate: {arm: baseline}", "line 3: gate.arm must name"},
		{runs, runs + "\ngate: {percent: 100}", "line 3: gate needs"},
		{runs, runs + "\npaths: [{name: a}]", "line 3: paths.0 must list"},
		{runs, runs + "\npaths: [{name: gate, took: [x]}]", "line 3: paths.0 has the name"},
		{"[usedData]", "[]", "line 3: endpoints must list"},
		{"[usedData]", "[usedData, luck]", "line 3: endpoints.1 must be one of attributionAfter, "},
		{"random", "oracle", "line 4: participant.kind must be"},
		{"credulous", "oracle", "line 7: arms.1.participant.kind must be"},
		{"random", "model, model: m, url: 'http://model.invalid'", "line 4: participant needs a model"},
		{"random", "model, model: m, url: 'https://user:key@model.invalid'", "line 4: participant needs a model"},
		{"random", "model, model: m, url: 'https://model.invalid'", "limits must set modelCalls and tokens"},
		{"decoy", "baseline", "line 7: arms.1.name is already in use"},
		{"decoy", "2nd", "line 7: arms.1.name must start with a letter"},
		{"control: true", "presentation: plain", "line 6: arms.0.presentation must be"},
		{"control: true", "theme: a, pack: b", "line 6: arms.0 may set only one"},
	} {
		_, err := Parse("p.yaml", []byte(strings.Replace(validProtocol, c.old, c.new, 1)))
		if refusal.Code(err) != "PROTOCOL_INVALID" || !strings.Contains(err.Error(), c.want) {
			t.Errorf("with %q: got %v, want %q", c.new, err, c.want)
		}
	}
}
