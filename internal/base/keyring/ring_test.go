package keyring_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dungeonq/dungeonq/internal/audit/record"
	"github.com/dungeonq/dungeonq/internal/base/keyring"
	"github.com/dungeonq/dungeonq/internal/base/secret"
)

func loadRing(t *testing.T, text string) (*keyring.Ring, error) {
	path := filepath.Join(t.TempDir(), "key")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return keyring.Load(path)
}

func keyText(letter string) string { return "dungeonq-key-v1:" + strings.Repeat(letter, 43) }

func TestAKeyFileLoadsAsPeopleSaveIt(t *testing.T) {
	clean, _ := loadRing(t, keyText("A"))
	if saved, err := loadRing(t, "\uFEFF"+keyText("A")+"\r\n"); err != nil || saved.ID() != clean.ID() {
		t.Error(err)
	}
	for _, text := range []string{"", keyText("A")[:50], keyText("A")[16:]} {
		if _, err := loadRing(t, text); err == nil || strings.Contains(err.Error(), "AAAA") {
			t.Errorf("%q: %v", text, err)
		}
	}
}

func TestARingAndItsSignersNeverPrint(t *testing.T) {
	// What prints the same for two keys tells nothing of either.
	one, _ := loadRing(t, keyText("A"))
	other, _ := loadRing(t, keyText("Q"))
	for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%x"} {
		show := func(r *keyring.Ring) string { return fmt.Sprintf(verb, []any{*r, r.Evidence(), r.Permits()}) }
		if show(one) != show(other) {
			t.Errorf("%s prints %s", verb, show(one))
		}
	}
}

func TestEachKeyServesOnePurposeAndPlace(t *testing.T) {
	ring, _ := loadRing(t, keyText("A"))
	other, _ := loadRing(t, keyText("Q"))
	sealed := ring.Seal("here", secret.New("value"))
	if v, err := ring.Unseal("here", sealed); v.Reveal() != "value" || sealed == ring.Seal("here", v) {
		t.Errorf("%q, %v", v.Reveal(), err)
	}
	_, moved := ring.Unseal("there", sealed)
	_, foreign := other.Unseal("here", sealed)
	_, empty := ring.Unseal("here", "")
	if moved == nil || foreign == nil || empty == nil {
		t.Errorf("moved: %v; foreign: %v; empty: %v", moved, foreign, empty)
	}
	evidence, _ := record.Sign(ring.Evidence(), "v1", 1)
	permit, _ := record.Sign(ring.Permits(), "v1", 1)
	if !record.Signed(ring.Public(), "v1", 1, evidence) || record.Signed(ring.Public(), "v1", 1, permit) {
		t.Error("the public key must verify evidence and no permit")
	}
	if token := ring.Token("a", "b"); !token.Equal(ring.Token("a", "b")) ||
		token.Equal(ring.Token("ab", "")) || token.Equal(other.Token("a", "b")) {
		t.Error("a token must follow from its key, purpose and subject")
	}
}
