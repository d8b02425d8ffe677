// Package synthetic is origin A: a made-up order service whose API key can be
// rotated, a client that reaches it from outside, and the target that joins
// them to a request. A keeps its own store and clock, and takes nobody's word
// that a rotation was approved.
package synthetic

import (
	"path/filepath"
	"strconv"

	"github.com/dungeonq/dungeonq/internal/keys"
	"github.com/dungeonq/dungeonq/internal/record"
	"github.com/dungeonq/dungeonq/internal/secret"
)

// Name is A's usual name as a target.
const Name = "api-orders"

// The one order that A holds.
const (
	OrderID  = "synthetic-order-41"
	Quantity = 7
)

// An Order is A's business, as served at one generation.
type Order struct {
	OrderID    string `json:"orderId"`
	Quantity   int    `json:"quantity"`
	Generation int64  `json:"generation"`
}

// A's refusals. None of them changes anything.
var (
	ErrKeyRejected = record.Refuse(record.Unauthenticated, "KEY_REJECTED",
		"This is not the current API key. Acquire it as the current consumer.")
	ErrConsumerFenced = record.Refuse(record.Forbidden, "CONSUMER_FENCED", "A rotation fenced this consumer. Use the current one.")

	errConsumerEarly = record.Refuse(record.Conflict, "CONSUMER_NOT_CURRENT",
		"This consumer's generation has not begun. Use the current one.")
	errEnvelope  = record.Refuse(record.Invalid, "INVALID_ENVELOPE", "Send a JSON object with exactly this route's fields.")
	errSignature = record.Refuse(record.Forbidden, "PERMIT_SIGNATURE_INVALID",
		"The permit key did not sign this manifest. Apply an approved request.")
	errScope = record.Refuse(record.Forbidden, "PERMIT_SCOPE_INVALID",
		"This permit is not for one rotation of this service. Request one that is.")
	errExpired    = record.Refuse(record.Conflict, "PERMIT_EXPIRED", "This permit is out of date. Request the rotation again.")
	errGeneration = record.Refuse(record.Conflict, "GENERATION_CONFLICT",
		"This permit expects another generation. Request the rotation again.")
)

// A's routes, and the most that it or its client reads of a body.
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

// A receipt is A's own record of one rotation.
type receipt struct {
	ManifestDigest string `json:"manifestDigest"`
	Generation     int64  `json:"generation"` // the one that it began
	RotatedAt      int64  `json:"rotatedAt"`
}

// A lookup asks what became of a permit. It holds no signature, so asking can
// never rotate.
type lookup struct {
	ManifestDigest     string `json:"manifestDigest"`
	ExpectedGeneration int64  `json:"expectedGeneration"`
	ExpiresAt          int64  `json:"expiresAt"`
}

type outcome string

const (
	landed outcome = "LANDED"
	notYet outcome = "NOT_YET"
	never  outcome = "NEVER"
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

// An apiKey prints as any secret does, but encodes as itself: for A's store,
// and for the consumer that is served it.
type apiKey struct{ secret.Value }

func (k apiKey) MarshalText() ([]byte, error) { return []byte(k.Reveal()), nil }

// identities are the bearer tokens of A's callers, each an HMAC under one key.
type identities struct{ ring *keys.Ring }

func identitiesPath(dir string) string { return filepath.Join(dir, "consumers.key") }

func loadIdentities(dir string) (identities, error) {
	ring, err := keys.Load(identitiesPath(dir))
	return identities{ring}, err
}

func (i identities) consumer(n int64) secret.Value {
	return i.ring.Token("consumer", strconv.FormatInt(n, 10))
}

// reconciler may look permits up. A lookup can close a permit for good, so it
// is not open to all.
func (i identities) reconciler() secret.Value { return i.ring.Token("reconciler", "") }
