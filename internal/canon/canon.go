// Package canon gives every value one encoding (RFC 8785) and one digest, and
// holds the rules for text that other people wrote. It is pure.
package canon

import (
	"bytes"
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

// Indented is [JSON] for people: indented, and ending its line.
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

// Digest is H(v): the lowercase hex SHA-256 of the canonical encoding of v.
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

// Deeper reports whether text nests more than limit objects and lists, before any fault in it.
func Deeper(text []byte, limit int) bool {
	if bytes.Count(text, []byte("{"))+bytes.Count(text, []byte("[")) <= limit {
		return false
	}
	for dec := jsontext.NewDecoder(bytes.NewBuffer(text)); ; {
		if _, err := dec.ReadToken(); err != nil || dec.StackDepth() > limit {
			return err == nil
		}
	}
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

// Decode reads a closed object into v: unknown fields are refused, and every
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
