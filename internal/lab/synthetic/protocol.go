// Package synthetic is a made-up target, for the labs and for practice. It has three parts: an
// [Origin], which is a small order service with an API key; a [Client], which reaches the origin
// from outside; and a [Target], which rotates the key. The labs call the origin "A".
//
// The origin has its own state and its own clock, as a real service would. It rotates its key
// only when it is shown a permit, which is an approved manifest signed with the installation's permit key.
package synthetic

import (
	"path/filepath"
	"strconv"

	"github.com/dungeonq/dungeonq/internal/audit/record"
	"github.com/dungeonq/dungeonq/internal/base/keyring"
	"github.com/dungeonq/dungeonq/internal/base/refusal"
	"github.com/dungeonq/dungeonq/internal/base/secret"
)

// Name is the origin's usual name as a target.
const Name = "api-orders"

// The one order that the origin holds.
const (
	OrderID  = "synthetic-order-41"
	Quantity = 7
)

// An Order is the record that the origin serves, with the generation of the key that read it.
type Order struct {
	OrderID    string `json:"orderId"`
	Quantity   int    `json:"quantity"`
	Generation int64  `json:"generation"`
}

// The origin's refusals. None of them changes anything.
var (
	ErrKeyRejected = refusal.New(refusal.Unauthenticated, "KEY_REJECTED",
		"This is not the current API key. Acquire it as the current consumer.")
	ErrConsumerFenced = refusal.New(refusal.Forbidden, "CONSUMER_FENCED", "A rotation fenced this consumer. Use the current one.")

	errConsumerEarly = refusal.New(refusal.Conflict, "CONSUMER_NOT_CURRENT",
		"This consumer's generation has not begun. Use the current one.")
	errEnvelope  = refusal.New(refusal.Invalid, "INVALID_ENVELOPE", "Send a JSON object with exactly this route's fields.")
	errSignature = refusal.New(refusal.Forbidden, "PERMIT_SIGNATURE_INVALID",
		"The permit key did not sign this manifest. Apply an approved request.")
	errScope = refusal.New(refusal.Forbidden, "PERMIT_SCOPE_INVALID",
		"This permit is not for one rotation of this service. Request one that is.")
	errExpired    = refusal.New(refusal.Conflict, "PERMIT_EXPIRED", "This permit is out of date. Request the rotation again.")
	errGeneration = refusal.New(refusal.Conflict, "GENERATION_CONFLICT",
		"This permit expects another generation. Request the rotation again.")
)

// The origin's routes, and the most that it or its client reads of a body.
const (
	generationPath = "/generation"
	orderPath      = "/orders/" + OrderID
	acquirePath    = "/keys/acquire"
	rotatePath     = "/rotations"
	lookupPath     = "/rotations/lookup"

	maxBody = 4096
)

const permitVersion = "dungeonq.rotation-permit/v1"

// A permit is an approved manifest, signed with the permit key.
type permit struct {
	Manifest  record.Manifest `json:"manifest"`
	Signature string          `json:"signature"`
}

// A receipt is the origin's own record of one rotation.
type receipt struct {
	ManifestDigest string `json:"manifestDigest"`
	Generation     int64  `json:"generation"` // the generation that the rotation began
	RotatedAt      int64  `json:"rotatedAt"`
}

// A lookup asks whether a permit was used. It holds no signature, so it can never cause a rotation.
type lookup struct {
	ManifestDigest     string `json:"manifestDigest"`
	ExpectedGeneration int64  `json:"expectedGeneration"`
	ExpiresAt          int64  `json:"expiresAt"`
}

// An outcome is the answer to a lookup.
type outcome string

const (
	landed outcome = "LANDED"  // the permit was used
	notYet outcome = "NOT_YET" // it has not been used, and still could be
	never  outcome = "NEVER"   // it has not been used, and will always be refused
)

type lookupReply struct {
	Outcome outcome  `json:"outcome"`
	Receipt *receipt `json:"receipt"` // null unless it landed
}

type generationReply struct {
	Generation int64 `json:"generation"`
}

type acquisition struct {
	Consumer int64 `json:"consumer"`
}

type acquisitionReply struct {
	Key apiKey `json:"key"`
}

// An apiKey is hidden when it is printed, like any secret. Unlike others it is revealed in JSON,
// because the origin has to store it and to hand it to the current consumer.
type apiKey struct{ secret.Value }

func (k apiKey) MarshalText() ([]byte, error) { return []byte(k.Reveal()), nil }

// identities are the bearer tokens of the origin's callers, each an HMAC under one key.
type identities struct{ ring *keyring.Ring }

func identitiesPath(dir string) string { return filepath.Join(dir, "consumers.key") }

func loadIdentities(dir string) (identities, error) {
	ring, err := keyring.Load(identitiesPath(dir))
	return identities{ring}, err
}

func (i identities) consumer(n int64) secret.Value {
	return i.ring.Token("consumer", strconv.FormatInt(n, 10))
}

// reconciler returns the token that a lookup needs. A lookup can close a permit for good, so not everyone may make one.
func (i identities) reconciler() secret.Value { return i.ring.Token("reconciler", "") }
