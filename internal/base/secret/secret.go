// Package secret holds values that must not reach a log, an error or a record.
package secret

import (
	"crypto/rand"
	"crypto/subtle"
	"encoding/base64"
	"encoding/hex"

	"github.com/dungeonq/dungeonq/internal/base/canon"
)

// A Value is a secret. It prints and encodes as "redacted". The text is held in a closure,
// which reflection cannot look into, so even an unexported field of this type is safe to log.
type Value struct{ reveal func() string }

// New wraps s.
func New(s string) Value { return Value{func() string { return s }} }

// TokenLength is how many characters a [Token] has.
const TokenLength = 43

// Token returns 256 random bits as text that is safe in a URL.
func Token() Value {
	b := make([]byte, 32)
	rand.Read(b)
	return New(base64.RawURLEncoding.EncodeToString(b))
}

// ID returns a random identifier, such as incident-1b0eeefe1fc4b52a. It is not itself a secret.
func ID(kind string) string {
	b := make([]byte, 8)
	rand.Read(b)
	return kind + "-" + hex.EncodeToString(b)
}

// Reveal returns the secret itself.
func (v Value) Reveal() string {
	if v.reveal == nil {
		return ""
	}
	return v.reveal()
}

// IsZero reports whether v is empty.
func (v Value) IsZero() bool { return v.Reveal() == "" }

// Equal compares in constant time.
func (v Value) Equal(other Value) bool {
	return subtle.ConstantTimeCompare([]byte(v.Reveal()), []byte(other.Reveal())) == 1
}

// Hash returns the SHA-256 digest that is stored in place of a random token.
// Do not use it for a password, which needs a slow hash.
func (v Value) Hash() string { return canon.Sum([]byte(v.Reveal())) }

func (Value) String() string { return "redacted" }

// MarshalText gives "redacted", never the secret.
func (v Value) MarshalText() ([]byte, error) { return []byte(v.String()), nil }

// UnmarshalText lets a secret be decoded straight into its opaque type.
func (v *Value) UnmarshalText(text []byte) error {
	*v = New(string(text))
	return nil
}
