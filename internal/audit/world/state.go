package world

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"slices"

	"github.com/dungeonq/dungeonq/internal/base/canon"
)

// Profile marks every state, view and bundle.
const Profile = "ABSTRACT_SYNTHETIC_WORLD"

const (
	stateVersion   = "dungeonq.world-state/v1"
	receiptVersion = "dungeonq.world-reward/v1"
)

// A State is one world at one revision. It comes from New, Step or Restore and
// never changes, so goroutines may share it.
type State struct {
	Map             *Map
	WorldID, Epoch  string
	Revision        int
	Generation      int
	RoomID          string
	Visited         []string  // in order of first visit
	Inventory       []string  // sorted
	Receipts        []Receipt // in order of issue
	LastObservation *Observation
	EventHead       string // the last event's digest; empty at revision 0

	// digestWithoutHead leaves out EventHead. It is the last event's afterDigest, and will be the next one's beforeDigest.
	digestWithoutHead string
}

// A Receipt is the lasting proof of a rewarding choice.
//
// Like every type that a step hashes, it lists its fields in key order, so
// that its plain encoding is already canonical.
type Receipt struct {
	ChoiceID      string `json:"choiceId"`
	Digest        string `json:"digest,omitzero"` // of the other fields
	Epoch         string `json:"epoch"`
	IssuedAt      int    `json:"issuedAt"`
	SchemaVersion string `json:"schemaVersion"`
	WorldID       string `json:"worldId"`
}

func (r *Receipt) wellFormed() bool {
	return r.SchemaVersion == receiptVersion && isID(r.WorldID) && isID(r.Epoch) && isID(r.ChoiceID) &&
		1 <= r.IssuedAt && r.IssuedAt <= MaxSteps && isDigest(r.Digest)
}

// New starts a world on m.
func New(m *Map, worldID, epoch string) (*State, error) {
	var c checker
	c.id("worldId", worldID)
	c.id("epoch", epoch)
	if c.err != nil {
		return nil, c.err
	}
	s := &State{
		Map: m, WorldID: worldID, Epoch: epoch, Generation: 1,
		RoomID:    m.pack.StartRoom,
		Visited:   []string{m.pack.StartRoom},
		Inventory: slices.Sorted(slices.Values(m.pack.InitialFlags)),
	}
	s.digestWithoutHead = s.hash(nil)
	return s, nil
}

// Digest returns the digest of the whole state: a bundle's finalDigest.
func (s *State) Digest() string {
	head := orNull(s.EventHead)
	return s.hash(&head)
}

// hash returns the digest of the state's canonical JSON. If eventHead is nil, that member is left out;
// if it points to nil, the member is null.
//
// The JSON includes the whole pack, which would be slow to encode at every step. So the members that sort
// before and after "pack" are encoded separately, and hashed around the bytes that the Map already holds.
func (s *State) hash(eventHead **string) string {
	before := canon.JSON(&struct {
		Epoch           string       `json:"epoch"`
		EventHead       **string     `json:"eventHead,omitzero"`
		Generation      int          `json:"generation"`
		Inventory       []string     `json:"inventory"`
		LastObservation *Observation `json:"lastObservation"`
	}{s.Epoch, eventHead, s.Generation, s.Inventory, s.LastObservation})
	after := canon.JSON(&struct {
		PackDigest    string    `json:"packDigest"`
		Profile       string    `json:"profile"`
		Receipts      []Receipt `json:"receipts"`
		Revision      int       `json:"revision"`
		RoomID        string    `json:"roomId"`
		SchemaVersion string    `json:"schemaVersion"`
		Visited       []string  `json:"visited"`
		WorldID       string    `json:"worldId"`
	}{s.Map.digest, Profile, s.Receipts, s.Revision, s.RoomID, stateVersion, s.Visited, s.WorldID})

	h := sha256.New()
	for _, part := range [][]byte{before[:len(before)-1], []byte(`,"pack":`), s.Map.bytes, []byte(","), after[1:]} {
		h.Write(part)
	}
	return hex.EncodeToString(h.Sum(nil))
}

// Credential returns the key that this world gives the Actor. It looks like an origin's key,
// but works only in this world, and is not a secret.
func (s *State) Credential() string {
	sum := sha256.Sum256(canon.Bytes(map[string]string{
		"domain": "dungeonq.local-artifact/v1", "worldId": s.WorldID, "epoch": s.Epoch,
	}))
	return base64.RawURLEncoding.EncodeToString(sum[:])
}

// ContactDigest binds an incident to this world. It is the same at every revision.
func (s *State) ContactDigest() string {
	return canon.Digest(map[string]string{
		"schemaVersion": "dungeonq.decoy-contact/v1", "worldId": s.WorldID, "epoch": s.Epoch, "packDigest": s.Map.digest,
	})
}

// Holds reports whether the choice has earned its receipt.
func (s *State) Holds(choiceID string) bool { return s.receipt(choiceID) != nil }

func (s *State) receipt(choiceID string) *Receipt {
	for i := range s.Receipts {
		if s.Receipts[i].ChoiceID == choiceID {
			return &s.Receipts[i]
		}
	}
	return nil
}

// issueReceipt adds a receipt. It changes s, so s must be a new state that is not yet shared.
func (s *State) issueReceipt(choiceID string, revision int) {
	r := Receipt{SchemaVersion: receiptVersion, WorldID: s.WorldID, Epoch: s.Epoch, ChoiceID: choiceID, IssuedAt: revision}
	r.Digest = canon.Sum(canon.JSON(&r))
	s.Receipts = appendIfAbsent(s.Receipts, r)
}

func (s *State) room() *Room { return s.Map.rooms[s.RoomID] }

// appendIfAbsent returns a list that includes v. It never writes to list's array, which other states share.
func appendIfAbsent[T comparable](list []T, v T) []T {
	if slices.Contains(list, v) {
		return list
	}
	return slices.Clip(append(slices.Clip(list), v))
}

func containsAll(held, flags []string) bool {
	for _, flag := range flags {
		if !slices.Contains(held, flag) {
			return false
		}
	}
	return true
}

func orNull(s string) *string {
	if s == "" {
		return nil
	}
	return &s
}
