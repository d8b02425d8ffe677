package test

import (
	"cmp"
	"crypto/ed25519"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dungeonq/dungeonq/internal/config"
	"github.com/dungeonq/dungeonq/internal/decoy"
	"github.com/dungeonq/dungeonq/internal/evidence"
	"github.com/dungeonq/dungeonq/internal/ingest"
	"github.com/dungeonq/dungeonq/internal/plant"
	"github.com/dungeonq/dungeonq/internal/record"
	"github.com/dungeonq/dungeonq/internal/theme"
)

// fuzz holds a parser to this: it never panics, and what it refuses it refuses with a code.
func fuzz(f *testing.F, parse func(*testing.T, []byte) error, seeds ...string) {
	for _, seed := range append(seeds, "", "\xff\xfe[\x00", strings.Repeat("[", 20_000)) {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, input []byte) {
		err := parse(t, input)
		if _, coded := errors.AsType[*record.Refusal](err); err != nil && !coded {
			t.Errorf("no code: %v", err)
		}
	})
}

func errOf[T any](_ T, err error) error { return err }

func FuzzConfig(f *testing.F) {
	fuzz(f, func(_ *testing.T, b []byte) error { return errOf(config.Parse("dungeonq.yaml", b)) }, freePorts+practice)
}

func FuzzTheme(f *testing.F) {
	fuzz(f, func(_ *testing.T, b []byte) error { return errOf(theme.Parse("theme.yaml", b)) }, string(theme.BuiltIn()[0].Source()))
}

func FuzzInventory(f *testing.F) {
	fuzz(f, func(_ *testing.T, b []byte) error { return errOf(plant.ParseInventory(b)) }, "name,theme\r\nci,cloud\r\n")
}

func FuzzIngest(f *testing.F) {
	fuzz(f, func(_ *testing.T, b []byte) error {
		return cmp.Or(errOf(ingest.Parse(decoy.Kind("opencanary"), b)), errOf(ingest.Parse(decoy.Kind("canarytokens"), b)))
	}, `{"logtype":2000,"src_host":"192.0.2.1","dst_port":"21"}`)
}

func FuzzToolInput(f *testing.F) {
	fuzz(f, func(_ *testing.T, b []byte) (err error) {
		for op := range theme.Op(4) {
			err = cmp.Or(err, errOf(theme.ParseInput(op, b)))
		}
		return err
	}, stepOf("a", 0, inspect))
}

func FuzzEvidence(f *testing.F) {
	fuzz(f, func(t *testing.T, b []byte) error {
		path := filepath.Join(t.TempDir(), "evidence.json")
		check(t, os.WriteFile(path, b, 0o600))
		if _, err := record.OpenCheckpoint(string(b), make(ed25519.PublicKey, ed25519.PublicKeySize)); err == nil {
			t.Error("nobody signed that checkpoint")
		}
		return errOf(evidence.Verify(path, nil))
	}, `{"schemaVersion":"dungeonq.effect-receipt/v1"}`)
}
