package simulate

import (
	"errors"
	"testing"

	"github.com/dungeonq/dungeonq/examples"
	"github.com/dungeonq/dungeonq/internal/base/refusal"
	"github.com/dungeonq/dungeonq/internal/lab/scenario"
	"github.com/dungeonq/dungeonq/internal/respond/assistant"
)

func TestTheToolGivesTheSimulatorsResult(t *testing.T) {
	want, err := scenario.Simulate(examples.Scenario)
	if err != nil {
		t.Fatal(err)
	}
	got, err := run(t.Context(), nil, []byte(`{"scenarioPack":`+string(examples.Scenario)+`}`))
	if err != nil || got.InputDigest != want.InputDigest {
		t.Errorf("got %s and %v, want %s", got.InputDigest, err, want.InputDigest)
	}
}

func TestFaultsInsideThePackAreLeftToItsValidator(t *testing.T) {
	for arguments, outsidePack := range map[string]bool{
		`{}`: true, `[]`: true, `{"scenarioPack":{},"more":1}`: true,
		`{"scenarioPack":{}}`: false, `{"scenarioPack":{"a":1,"a":2}}`: false,
	} {
		_, err := run(t.Context(), nil, []byte(arguments))
		if refusal.Code(err) == "" || errors.Is(err, assistant.ErrArguments) != outsidePack {
			t.Errorf("%s: %v", arguments, err)
		}
	}
}
