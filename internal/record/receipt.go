package record

import (
	"crypto"
	"crypto/ed25519"
	"encoding/base64"

	"github.com/dungeonq/dungeonq/internal/canon"
)

// The four readbacks that end every rotation.
const (
	OldKeyDenied      = "oldKeyDenied"
	NewKeyBusiness    = "newKeyBusiness"
	OldConsumerDenied = "oldConsumerDenied"
	DecoyKeyDenied    = "decoyKeyDenied"
)

// The readbacks of a containment.
const (
	AssetContained  = "assetContained"
	OthersUnchanged = "otherAssetsUnchanged"
)

// Readbacks names the checks that complete a request for e.
func (e Effect) Readbacks() []string {
	switch e {
	case Isolate:
		return []string{AssetContained, OthersUnchanged}
	case Rotate:
		return []string{OldKeyDenied, NewKeyBusiness, OldConsumerDenied, DecoyKeyDenied}
	}
	return nil
}

// Checks holds readbacks by name. Only what was seen to hold is true.
type Checks map[string]bool

// Prove reports whether every readback of e holds.
func (c Checks) Prove(e Effect) bool {
	names := e.Readbacks()
	for _, name := range names {
		if !c[name] {
			return false
		}
	}
	return len(names) > 0
}

// ReceiptVersion names the receipt's format.
const ReceiptVersion = "dungeonq.effect-receipt/v1"

// A Receipt is the signed statement that one approved effect was proven.
type Receipt struct {
	Body      ReceiptBody `json:"body"`
	Signature string      `json:"signature"`
}

// ReceiptBody is the signed part of a receipt.
type ReceiptBody struct {
	SchemaVersion  string     `json:"schemaVersion"`
	Profile        Profile    `json:"profile"`
	RequestID      string     `json:"requestId"`
	Target         string     `json:"target"`
	Effect         Effect     `json:"effect"`
	ManifestDigest string     `json:"manifestDigest"`
	Approvers      []Approval `json:"approvers"`
	Before         Standing   `json:"before"`
	After          Standing   `json:"after"`
	Checks         Checks     `json:"checks"`
	Findings       []string   `json:"findings"`
	CompletedAt    int64      `json:"completedAt"`
	KeyID          string     `json:"keyId"`
}

// Standing is a target's generation and condition at one moment.
type Standing struct {
	Version int64  `json:"version"`
	State   string `json:"state"`
}

// StoredSecretFailed is the state, before a rotation, of a target that already refused the secret in its store.
const StoredSecretFailed = "STORED_SECRET_FAILED"

// KeyID names a public key.
func KeyID(key ed25519.PublicKey) string { return "ed25519-" + canon.Sum(key)[:24] }

// Sign returns the signature of body as a document of one format. The format's
// name is signed too, so that no signature serves two purposes.
func Sign(key crypto.Signer, version string, body any) (string, error) {
	sig, err := key.Sign(nil, signed(version, body), crypto.Hash(0))
	return base64.RawURLEncoding.EncodeToString(sig), err
}

// Signed reports whether signature is the one that [Sign] gives under key.
func Signed(key ed25519.PublicKey, version string, body any, signature string) bool {
	sig, err := base64.RawURLEncoding.DecodeString(signature)
	return err == nil && len(key) == ed25519.PublicKeySize && base64.RawURLEncoding.EncodeToString(sig) == signature &&
		ed25519.Verify(key, signed(version, body), sig)
}

func signed(version string, body any) []byte {
	return append([]byte(version+"\n"), canon.Bytes(body)...)
}

// Verify reports whether key signed this receipt. The caller brings the key:
// one found beside a receipt proves nothing.
func (r Receipt) Verify(key ed25519.PublicKey) bool {
	return r.Body.SchemaVersion == ReceiptVersion && r.Body.KeyID == KeyID(key) &&
		Signed(key, ReceiptVersion, r.Body, r.Signature)
}
