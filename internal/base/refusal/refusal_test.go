package refusal_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/dungeonq/dungeonq/internal/base/canon"
	"github.com/dungeonq/dungeonq/internal/base/refusal"
)

func TestRefusalsMatchByCodeThroughWrapping(t *testing.T) {
	errBusy := refusal.New(refusal.Busy, "BUSY", "Wait.")
	err := fmt.Errorf("send: %w", errBusy.Withf("Wait %d seconds.", 3))
	if !errors.Is(err, errBusy) || errors.Is(err, refusal.New(refusal.Busy, "OTHER", "Wait 3 seconds.")) {
		t.Error("errors.Is did not go by the code")
	}
	if refusal.Code(err) != "BUSY" || refusal.Code(errors.New("BUSY")) != "" {
		t.Error("Code must find refusals, and only refusals")
	}
}

func TestARemedyJoinsTheMessageAndAddsNoJSONKey(t *testing.T) {
	original := refusal.New(refusal.Invalid, "PORT", "80 is in use")
	encoded := canon.JSON(original.WithRemedy("choose another."))
	if want := `{"error":"PORT","message":"80 is in use; choose another."}`; string(encoded) != want {
		t.Errorf("got %s, want %s", encoded, want)
	}
	if original.Message != "80 is in use" || original.Remedy != "" {
		t.Errorf("the original was changed to %+v", *original)
	}
	if parsed, ok := refusal.Parse(encoded); !ok || parsed.Error() != "PORT: 80 is in use; choose another." {
		t.Errorf("parsed as %v", parsed)
	}
}

func TestParseNeedsACode(t *testing.T) {
	for _, text := range []string{``, `<html>`, `{}`, `{"message":"no"}`, `{"error":7}`} {
		if _, ok := refusal.Parse([]byte(text)); ok {
			t.Errorf("%q was taken for a refusal", text)
		}
	}
}
