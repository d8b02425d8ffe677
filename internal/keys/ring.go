// Package keys holds what must stay outside the database: the key file with
// everything derived from it, and the listeners' certificates.
package keys

import (
	"crypto"
	"crypto/aes"
	"crypto/cipher"
	"crypto/ed25519"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/dungeonq/dungeonq/internal/canon"
	"github.com/dungeonq/dungeonq/internal/disk"
	"github.com/dungeonq/dungeonq/internal/record"
	"github.com/dungeonq/dungeonq/internal/secret"
)

const filePrefix = "dungeonq-key-v1:"

// A Ring derives one key for each purpose from the key file.
type Ring struct {
	derive func(purpose, subject string) []byte // a closure, so that printing a Ring shows nothing
}

// Create writes a new key file, unless another replica has just done so.
func Create(path string) error {
	return disk.Create(path, []byte(filePrefix+secret.Token().Reveal()+"\n"))
}

// Load reads a key file.
func Load(path string) (*Ring, error) {
	file, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	text, err := canon.Text(file)
	if err != nil {
		return nil, err
	}
	encoded, ok := strings.CutPrefix(strings.TrimSpace(string(text)), filePrefix)
	master, err := base64.RawURLEncoding.DecodeString(encoded)
	if !ok || err != nil || len(master) != 32 {
		return nil, fmt.Errorf("%s is not a DungeonQ key file", path)
	}
	return &Ring{derive: func(purpose, subject string) []byte {
		mac := hmac.New(sha256.New, master)
		mac.Write([]byte(purpose + "\n" + subject))
		return mac.Sum(nil)
	}}, nil
}

// Evidence signs what others verify.
func (r *Ring) Evidence() crypto.Signer { return r.signer("evidence key") }

// Public is the one key that verifies this installation's evidence.
func (r *Ring) Public() ed25519.PublicKey { return r.Evidence().Public().(ed25519.PublicKey) }

// ID names [Ring.Public].
func (r *Ring) ID() string { return record.KeyID(r.Public()) }

// Permits signs origin A's permits and nothing else.
func (r *Ring) Permits() crypto.Signer { return r.signer("permit key") }

// A signer is a closure, because a bare private key prints its bytes.
type signer func() ed25519.PrivateKey

func (r *Ring) signer(purpose string) signer {
	key := ed25519.NewKeyFromSeed(r.derive(purpose, ""))
	return func() ed25519.PrivateKey { return key }
}

func (s signer) Public() crypto.PublicKey { return s().Public() }

func (s signer) Sign(random io.Reader, message []byte, opts crypto.SignerOpts) ([]byte, error) {
	return s().Sign(random, message, opts)
}

// Token returns the same 43 characters for the same purpose and subject, and
// only to a holder of the key file.
func (r *Ring) Token(purpose, subject string) secret.Value {
	return secret.New(base64.RawURLEncoding.EncodeToString(r.derive("token for "+purpose, subject)))
}

// Seal encrypts v for the database. It opens only under the same place, so
// that a sealed value cannot be moved to another row.
func (r *Ring) Seal(place string, v secret.Value) string {
	box := r.aead().Seal(nil, nil, []byte(v.Reveal()), []byte(place)) //nolint:gosec // the AEAD draws its own nonce
	return base64.RawURLEncoding.EncodeToString(box)
}

// Unseal reverses [Ring.Seal].
func (r *Ring) Unseal(place, sealed string) (secret.Value, error) {
	box, err := base64.RawURLEncoding.DecodeString(sealed)
	if err == nil {
		box, err = r.aead().Open(nil, nil, box, []byte(place))
	}
	if err != nil {
		return secret.Value{}, errors.New("a sealed secret was altered, or sealed under another key")
	}
	return secret.New(string(box)), nil
}

func (r *Ring) aead() cipher.AEAD {
	block, _ := aes.NewCipher(r.derive("sealing key", "")) // 32 bytes is a valid size
	aead, _ := cipher.NewGCMWithRandomNonce(block)         // and AES a valid block
	return aead
}
