package world

import (
	"slices"

	"github.com/dungeonq/dungeonq/internal/base/canon"
)

// maxSnapshotBytes is about twice what the largest valid state needs.
const maxSnapshotBytes = 32 << 10

// A snapshot is the stored form of a state. It leaves out the pack, and all that can be computed again.
type snapshot struct {
	WorldID    string            `json:"worldId"`
	Epoch      string            `json:"epoch"`
	Revision   int               `json:"revision"`
	Generation int               `json:"generation"`
	RoomID     string            `json:"roomId"`
	Visited    []string          `json:"visited"`
	Inventory  []string          `json:"inventory"`
	Receipts   []savedReceipt    `json:"receipts"`
	Last       *savedObservation `json:"lastObservation"`
	EventHead  string            `json:"eventHead"`
	Check      string            `json:"check"` // a checksum of the other fields and the pack
}

type savedReceipt struct {
	ChoiceID string `json:"choiceId"`
	IssuedAt int    `json:"issuedAt"`
}

type savedObservation struct {
	Outcome string `json:"outcome"`
	Message string `json:"message"`
	Reward  string `json:"reward"` // a choice's id, or empty
}

// Snapshot encodes the state, without its pack, for Restore.
func (s *State) Snapshot() []byte {
	v := snapshot{
		WorldID: s.WorldID, Epoch: s.Epoch, Revision: s.Revision, Generation: s.Generation,
		RoomID: s.RoomID, Visited: s.Visited, Inventory: s.Inventory, EventHead: s.EventHead, Check: s.checksum(),
	}
	for _, r := range s.Receipts {
		v.Receipts = append(v.Receipts, savedReceipt{r.ChoiceID, r.IssuedAt})
	}
	if o := s.LastObservation; o != nil {
		v.Last = &savedObservation{Outcome: o.Outcome, Message: o.Message}
		if o.Reward != nil {
			v.Last.Reward = o.Reward.ChoiceID
		}
	}
	return canon.JSON(&v)
}

// checksum depends on the same fields as Digest, but is cheaper, since it does not hash the pack again.
func (s *State) checksum() string { return canon.Sum([]byte(s.digestWithoutHead + s.EventHead)) }

// Restore rebuilds a state from its snapshot. It refuses a snapshot that is damaged, belongs to another pack,
// or could make a later step misbehave. It cannot tell whether play ever reached that state; only a replay can.
func Restore(m *Map, text []byte) (*State, error) {
	if len(text) > maxSnapshotBytes {
		return nil, invalid("The snapshot is over %d bytes, so it is not one; get a fresh copy.", maxSnapshotBytes)
	}
	raw, err := canonicalJSON("snapshot", text)
	if err != nil {
		return nil, err
	}
	var v snapshot
	if err := decode("snapshot", raw, &v); err != nil {
		return nil, err
	}
	if err := v.check(m); err != nil {
		return nil, errorAt("The snapshot does not fit its pack", err)
	}
	s := &State{
		Map: m, WorldID: v.WorldID, Epoch: v.Epoch, Revision: v.Revision, Generation: v.Generation,
		RoomID: v.RoomID, Visited: slices.Clip(v.Visited), Inventory: slices.Clip(v.Inventory), EventHead: v.EventHead,
	}
	for _, r := range v.Receipts {
		s.issueReceipt(r.ChoiceID, r.IssuedAt)
	}
	if v.Last != nil {
		s.LastObservation = &Observation{Outcome: v.Last.Outcome, Message: v.Last.Message, Reward: s.receipt(v.Last.Reward)}
	}
	s.digestWithoutHead = s.hash(nil)
	if s.checksum() != v.Check {
		return nil, invalid("The snapshot's check is wrong: it was altered, or is of another pack. Get a fresh copy.")
	}
	return s, nil
}

func (v *snapshot) check(m *Map) error {
	var c checker
	c.id("worldId", v.WorldID)
	c.id("epoch", v.Epoch)
	c.number("revision", v.Revision, 0, m.pack.MaxSteps)
	c.number("generation", v.Generation, 1, v.Revision+1)

	c.ids("visited", v.Visited, min(maxRooms, v.Revision+1))
	c.require(slices.Index(v.Visited, m.pack.StartRoom) == 0, "visited must begin with the start room.")
	c.require(!slices.ContainsFunc(v.Visited, func(id string) bool { return m.rooms[id] == nil }), "visited must name only its rooms.")
	c.require(slices.Contains(v.Visited, v.RoomID), "roomId must be a visited room.")

	c.ids("inventory", v.Inventory, maxFlags)
	c.require(slices.IsSorted(v.Inventory) && !slices.ContainsFunc(v.Inventory, func(flag string) bool { return !m.flags[flag] }),
		"inventory must be sorted and hold only its flags.")

	held := map[string]bool{}
	lastIssuedAt := 0
	for _, r := range v.Receipts {
		ch := m.choices[r.ChoiceID]
		c.require(ch != nil && ch.Reward && !held[r.ChoiceID], "receipts must name rewarding choices, each once.")
		c.number("A receipt's issuedAt", r.IssuedAt, lastIssuedAt+1, v.Revision)
		held[r.ChoiceID] = true
		lastIssuedAt = r.IssuedAt
	}

	if v.Revision == 0 {
		c.require(v.Last == nil && v.EventHead == "", "lastObservation and eventHead must be empty at revision 0.")
		return c.err
	}
	c.require(isDigest(v.EventHead), "eventHead must be a digest.")
	c.require(v.Last != nil, "lastObservation must be present after a step.")
	if o := v.Last; o != nil {
		c.require(isChoiceOutcome(o.Outcome) || fixedMessages[o.Outcome] != "", "lastObservation must have a known outcome.")
		c.text("lastObservation's message", o.Message, maxProse)
		c.require(o.Reward == "" || held[o.Reward], "lastObservation's reward must be among the receipts.")
	}
	return c.err
}
