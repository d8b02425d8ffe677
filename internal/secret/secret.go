// Package secret holds values that must not reach a log, an error or a record.
package secret

import (
	"crypto/rand"
	"crypto/subtle"
	"encoding/base64"
	"encoding/hex"

	"github.com/dungeonq/dungeonq/internal/canon"
)

// A Value prints and encodes as "redacted". The closure keeps it from
// reflection too, so that it is safe inside any struct.
type Value struct{ reveal func() string }

// New wraps s.
func New(s string) Value { return Value{func() string { return s }} }

// Token returns 256 random bits as 43 characters.
func Token() Value {
	b := make([]byte, 32)
	rand.Read(b)
	return New(base64.RawURLEncoding.EncodeToString(b))
}

// ID returns a name that cannot be guessed, such as incident-1b0eeefe1fc4b52a.
// It is no secret.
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

// Hash is what to store of a random token. It is too fast for a password.
func (v Value) Hash() string { return canon.Sum([]byte(v.Reveal())) }

func (Value) String() string { return "redacted" }

// MarshalText never reveals.
func (v Value) MarshalText() ([]byte, error) { return []byte(v.String()), nil }

// UnmarshalText lets a secret be decoded straight into its opaque type.
func (v *Value) UnmarshalText(text []byte) error {
	*v = New(string(text))
	return nil
}
