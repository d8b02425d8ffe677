package study

import (
	"testing"

	"github.com/dungeonq/dungeonq/internal/canon"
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
