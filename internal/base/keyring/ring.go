// Package keyring holds the key file, which stays outside the database, and derives every other key from it.
package keyring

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

	"github.com/dungeonq/dungeonq/internal/base/canon"
	"github.com/dungeonq/dungeonq/internal/base/disk"
	"github.com/dungeonq/dungeonq/internal/base/secret"
	"github.com/dungeonq/dungeonq/internal/base/text"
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
	content, err := text.DecodeFile(file)
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", path, err)
	}
	encoded, ok := strings.CutPrefix(strings.TrimSpace(string(content)), filePrefix)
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

// Evidence returns the key that signs checkpoints and receipts.
func (r *Ring) Evidence() crypto.Signer { return r.signer("evidence key") }

// Public returns the public half of [Ring.Evidence], with which anyone can verify this installation's evidence.
func (r *Ring) Public() ed25519.PublicKey { return r.Evidence().Public().(ed25519.PublicKey) }

// ID returns a short identifier of [Ring.Public].
func (r *Ring) ID() string { return canon.KeyID(r.Public()) }

// Permits returns the key that signs the permits which a synthetic target requires for a rotation. It signs nothing else.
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

// Token derives a token of 43 characters. It is always the same for the same purpose
// and subject, and cannot be computed without the key file.
func (r *Ring) Token(purpose, subject string) secret.Value {
	return secret.New(base64.RawURLEncoding.EncodeToString(r.derive("token for "+purpose, subject)))
}

// Seal encrypts v for the database. place says where the result will be stored, and
// must be given again to decrypt it. So a sealed value is useless if it is copied to another row.
func (r *Ring) Seal(place string, v secret.Value) string {
	box := r.aead().Seal(nil, nil, []byte(v.Reveal()), []byte(place)) //nolint:gosec // the AEAD draws its own nonce
	return base64.RawURLEncoding.EncodeToString(box)
}

// Unseal reverses [Ring.Seal].
func (r *Ring) Unseal(place, sealed string) (secret.Value, error) {
	box, err := base64.RawURLEncoding.DecodeString(sealed)
	if err != nil {
		return secret.Value{}, errUnseal
	}
	plain, err := r.aead().Open(nil, nil, box, []byte(place))
	if err != nil {
		return secret.Value{}, errUnseal
	}
	return secret.New(string(plain)), nil
}

var errUnseal = errors.New("a sealed secret was altered, or sealed under another key")

func (r *Ring) aead() cipher.AEAD {
	block, _ := aes.NewCipher(r.derive("sealing key", "")) // 32 bytes is a valid size
	aead, _ := cipher.NewGCMWithRandomNonce(block)         // and AES a valid block
	return aead
}
