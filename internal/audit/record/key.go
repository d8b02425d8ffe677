package record

import (
	"bytes"
	"crypto/ed25519"
	"crypto/x509"
	"encoding/pem"

	"github.com/dungeonq/dungeonq/internal/base/canon"
	"github.com/dungeonq/dungeonq/internal/base/refusal"
	"github.com/dungeonq/dungeonq/internal/base/text"
)

// A VerificationKey is a public key as it is handed out. Whoever verifies must
// get it from the publisher, not from the evidence.
type VerificationKey struct {
	KeyID     string `json:"keyId"`
	PublicKey string `json:"publicKey"` // SPKI PEM
}

// Publish returns key in the form in which it is handed out.
func Publish(key ed25519.PublicKey) VerificationKey {
	der, _ := x509.MarshalPKIXPublicKey(key) // Ed25519 is a supported type
	return VerificationKey{KeyID: canon.KeyID(key), PublicKey: string(pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: der}))}
}

var errNotAKey = refusal.New(refusal.Invalid, "KEY_INVALID",
	"That is not an Ed25519 public key in PEM. Give the file that `dungeonq key` prints.")

// ParseKey reads the PEM that [Publish] gives, whatever text encoding and line endings it was saved with.
func ParseKey(file []byte) (ed25519.PublicKey, error) {
	decoded, err := text.DecodeFile(file)
	if err != nil {
		return nil, errNotAKey
	}
	block, _ := pem.Decode(bytes.ReplaceAll(decoded, []byte("\r"), []byte("\n")))
	if block == nil {
		return nil, errNotAKey
	}
	parsed, err := x509.ParsePKIXPublicKey(block.Bytes)
	if err != nil {
		return nil, errNotAKey
	}
	key, ok := parsed.(ed25519.PublicKey)
	if !ok {
		return nil, errNotAKey
	}
	return key, nil
}
