// Package canon encodes values as canonical JSON (RFC 8785), so that each has exactly one encoding
// and one digest. It also decodes JSON strictly, and screens the text in packs.
// It reads no clock, file or randomness.
package canon

import (
	"bytes"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// JSON encodes v with its fields in declaration order, maps in key order and nil lists as [].
// Invalid UTF-8 becomes U+FFFD, so only a type that JSON cannot hold panics.
func JSON(v any) []byte {
	b, err := json.Marshal(v, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	if err != nil {
		panic(fmt.Sprintf("canon: encode %T: %v", v, err))
	}
	return b
}

// Indented is [JSON] for people: indented, and with a final newline.
func Indented(v any) []byte {
	text := jsontext.Value(JSON(v))
	_ = text.Indent(jsontext.WithIndent("  ")) // it has just been encoded, so it is valid
	return append(text, '\n')
}

// Bytes returns the canonical encoding of v.
func Bytes(v any) []byte {
	b := jsontext.Value(JSON(v))
	if err := b.Canonicalize(); err != nil {
		panic(fmt.Sprintf("canon: canonicalize %T: %v", v, err))
	}
	return b
}

// Digest returns the lowercase hex SHA-256 of the canonical encoding of v.
func Digest(v any) string { return Sum(Bytes(v)) }

// Sum returns the lowercase hex SHA-256 of b.
func Sum(b []byte) string {
	sum := sha256.Sum256(b)
	return hex.EncodeToString(sum[:])
}

// MaxDepth bounds nesting, because sorting keys copies a value once for each level above it.
const MaxDepth = 32

// ErrDeep refuses JSON that is nested past [MaxDepth].
var ErrDeep = fmt.Errorf("it is nested more than %d deep", MaxDepth)

// Deeper reports whether text nests objects and lists more than limit deep. It stops reading at the first syntax error.
func Deeper(text []byte, limit int) bool {
	if bytes.Count(text, []byte("{"))+bytes.Count(text, []byte("[")) <= limit {
		return false
	}
	dec := jsontext.NewDecoder(bytes.NewBuffer(text))
	for dec.StackDepth() <= limit {
		if _, err := dec.ReadToken(); err != nil {
			return false
		}
	}
	return true
}

// Raw returns a canonical copy of JSON text. It refuses duplicate keys, lone
// surrogates, invalid UTF-8 and deep nesting. Integers past 2^53 are rounded,
// so callers bound the numbers that they read.
func Raw(text []byte) (jsontext.Value, error) {
	if Deeper(text, MaxDepth) {
		return nil, ErrDeep
	}
	v := jsontext.Value(text).Clone()
	if err := v.Canonicalize(); err != nil {
		return nil, err
	}
	return v, nil
}

// ErrNotExact means that a field was missing, or null where a value belongs.
var ErrNotExact = errors.New("a required field is missing or null")

// Decode reads JSON into v strictly: unknown fields are refused, and every
// field that v would encode is required. Numbers count by value, so 1.0 is 1.
func Decode(text []byte, v any) error {
	raw, err := Raw(text)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(raw, v, json.RejectUnknownMembers(true)); err != nil {
		return err
	}
	if !bytes.Equal(raw, Bytes(v)) {
		return ErrNotExact
	}
	return nil
}

// KeyID names a public key by its digest.
func KeyID(key ed25519.PublicKey) string { return "ed25519-" + Sum(key)[:24] }
