package testkit

import (
	"bytes"
	"os"
	"testing"
)

// Golden fails the test unless the file at path holds exactly want. With DUNGEONQ_UPDATE=1 it rewrites the file instead.
func Golden(t testing.TB, path string, want []byte) {
	t.Helper()
	if os.Getenv("DUNGEONQ_UPDATE") != "" {
		if err := os.WriteFile(path, want, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if got, err := os.ReadFile(path); err != nil || !bytes.Equal(got, want) {
		t.Errorf("%s is out of date (%v); run this test with DUNGEONQ_UPDATE=1", path, err)
	}
}
