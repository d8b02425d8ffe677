package record

import (
	"bytes"
	"crypto/ed25519"
	"crypto/x509"
	"encoding/pem"

	"github.com/dungeonq/dungeonq/internal/canon"
)

// A VerificationKey is a public key as it is handed out. Whoever verifies must
// get it from the publisher, not from the evidence.
type VerificationKey struct {
	KeyID     string `json:"keyId"`
	PublicKey string `json:"publicKey"` // SPKI PEM
}

// Publish encodes key.
func Publish(key ed25519.PublicKey) VerificationKey {
	der, _ := x509.MarshalPKIXPublicKey(key) // Ed25519 is a supported type
	return VerificationKey{KeyID: KeyID(key), PublicKey: string(pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: der}))}
}

// ParseKey reads the PEM that [Publish] gives, however it was saved.
func ParseKey(file []byte) (ed25519.PublicKey, error) {
	text, _ := canon.Text(file) // with an error there is no text, and so no block
	if block, _ := pem.Decode(bytes.ReplaceAll(text, []byte("\r"), []byte("\n"))); block != nil {
		parsed, _ := x509.ParsePKIXPublicKey(block.Bytes)
		if key, ok := parsed.(ed25519.PublicKey); ok {
			return key, nil
		}
	}
	return nil, Refuse(Invalid, "KEY_INVALID", "That is not an Ed25519 public key in PEM. Give the file that `dungeonq key` prints.")
}
