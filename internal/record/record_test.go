package record_test

import (
	"crypto/ed25519"
	"encoding/base64"
	"testing"
	"time"

	"github.com/dungeonq/dungeonq/internal/record"
)

func TestASignatureCoversTheFormatAndTheCanonicalBody(t *testing.T) {
	public, key, _ := ed25519.GenerateKey(nil)
	type body struct{ B, A int }
	sig, err := record.Sign(key, "v1", body{2, 1})
	if want := base64.RawURLEncoding.EncodeToString(ed25519.Sign(key, []byte("v1\n"+`{"A":1,"B":2}`))); err != nil || sig != want {
		t.Fatalf("%s, %v; want %s", sig, err, want)
	}
	for name, accepted := range map[string]bool{
		"nothing changed":  !record.Signed(public, "v1", body{2, 1}, sig),
		"another format":   record.Signed(public, "v2", body{2, 1}, sig),
		"another body":     record.Signed(public, "v1", body{2, 2}, sig),
		"another spelling": record.Signed(public, "v1", body{2, 1}, sig+"\n"),
		"a short key":      record.Signed(public[:31], "v1", body{2, 1}, sig),
	} {
		if accepted {
			t.Errorf("wrong with %s", name)
		}
	}
}

func TestOnlyEveryReadbackProves(t *testing.T) {
	for _, missing := range append(record.Rotate.Readbacks(), "") {
		checks := record.Checks{"oldKeyDenied": true, "newKeyBusiness": true, "oldConsumerDenied": true, "decoyKeyDenied": true}
		delete(checks, missing)
		if checks.Prove(record.Rotate) != (missing == "") || checks.Prove("UNHEARD_OF") {
			t.Errorf("wrong without %q", missing)
		}
	}
}

func TestAManifestIsLiveOnlyWithinItsLife(t *testing.T) {
	made := time.Unix(1_800_000_000, 0)
	m := record.Manifest{ExpiresAt: made.Add(5 * time.Minute).UnixMilli()}
	for age, want := range map[time.Duration]bool{
		-time.Hour: true, -time.Second: false, 5*time.Minute - time.Millisecond: false, 5 * time.Minute: true,
	} {
		if m.Expired(made.Add(age)) != want {
			t.Errorf("at %v, want expired: %v", age, want)
		}
	}
}
