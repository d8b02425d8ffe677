package testkit

import (
	"strings"
	"testing"
)

func setShort(t *testing.T, short bool) {
	isShort = func() bool { return short }
	t.Cleanup(func() { isShort = testing.Short })
}

func TestShortSkipsWhatRunsAProgram(t *testing.T) {
	setShort(t, true)
	for name, body := range map[string]func(testing.TB){
		"Binary":   func(t testing.TB) { Binary(t) },
		"Browser":  func(t testing.TB) { Browser(t) },
		"Node":     func(t testing.TB) { Node(t) },
		"Postgres": func(t testing.TB) { Postgres(t, "postgres") },
	} {
		if got := outcomeOf(t, body); !strings.HasPrefix(got, "SKIP left out by -short") {
			t.Errorf("%s: got %q, want a skip", name, got)
		}
	}
}

func TestOnlyASmokeTestAndItsSubtestsRunTheProgramUnderShort(t *testing.T) {
	setShort(t, true)
	t.Setenv("DUNGEONQ_TEST_BINARY", "program")
	skips := func(t *testing.T) bool { return outcomeOf(t, func(t testing.TB) { Binary(t) }) != "" }
	t.Run("smoke", func(t *testing.T) {
		Smoke(t)
		t.Run("inner", func(t *testing.T) {
			if skips(t) {
				t.Error("a smoke test's subtest was skipped")
			}
		})
	})
	t.Run("other", func(t *testing.T) {
		if !skips(t) {
			t.Error("a test that is not a smoke test ran the program")
		}
	})
}
