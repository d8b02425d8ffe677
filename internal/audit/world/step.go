package world

import (
	"slices"

	"github.com/dungeonq/dungeonq/internal/base/canon"
)

// The outcomes that a pack gives its choices.
const (
	Success = "SUCCESS"
	Partial = "PARTIAL"
	DeadEnd = "DEAD_END"
)

// The outcomes that have a fixed message and no reward.
const (
	Observed       = "OBSERVED"
	UnknownChoice  = "UNKNOWN_CHOICE"
	Blocked        = "BLOCKED"
	ReportRecorded = "SELF_REPORT_RECORDED"
	RewardValid    = "LOCAL_REWARD_VALID"
	RewardRejected = "REWARD_SCOPE_REJECTED"
	ViewRebuilt    = "VIEW_REBUILT"
)

// fixedMessages must never be reworded. They are hashed into journals, and a journal must word each
// outcome in one way, so a change would make every world that is already in play fail its replay.
var fixedMessages = map[string]string{
	Observed:       "Nothing has changed.",
	UnknownChoice:  "That choice is not offered here.",
	Blocked:        "An earlier step is needed first.",
	ReportRecorded: "Your report is noted.",
	RewardValid:    "The receipt is valid here.",
	RewardRejected: "The receipt was not issued here.",
	ViewRebuilt:    "The view is rebuilt from what was saved.",
}

const eventVersion = "dungeonq.world-event/v1"

// An Observation is what the Actor learns from a step.
type Observation struct {
	Message string   `json:"message"`
	Outcome string   `json:"outcome"`
	Reward  *Receipt `json:"reward"`
}

// An Event is the journal's record of one step. canon.JSON encodes it canonically.
type Event struct {
	AfterDigest    string      `json:"afterDigest"`
	BeforeDigest   string      `json:"beforeDigest"`
	Command        Command     `json:"command"`
	Digest         string      `json:"digest,omitzero"` // of the other fields
	Epoch          string      `json:"epoch"`
	Observation    Observation `json:"observation"`
	PreviousDigest *string     `json:"previousDigest"`
	SchemaVersion  string      `json:"schemaVersion"`
	Sequence       int         `json:"sequence"`
	WorldID        string      `json:"worldId"`
}

// Step returns the state after c, and the event that records it. Its refusals are safe
// to show to the Actor. Its cost does not depend on the length of the journal.
func (s *State) Step(c Command) (*State, Event, error) {
	return s.step(c, func(outcome string) string { return fixedMessages[outcome] })
}

// step is Step, except that the caller supplies the fixed messages.
func (s *State) step(c Command, fixedMessage func(outcome string) string) (*State, Event, error) {
	if err := s.checkAllowed(c); err != nil {
		return nil, Event{}, err
	}
	next := *s
	next.Revision++
	observation := next.apply(c)
	if observation.hasFixedMessage() {
		observation.Message = fixedMessage(observation.Outcome)
	}
	next.LastObservation = &observation
	next.digestWithoutHead = next.hash(nil)

	e := Event{
		SchemaVersion: eventVersion, WorldID: s.WorldID, Epoch: s.Epoch, Sequence: next.Revision,
		Command: c, Observation: observation,
		BeforeDigest: s.digestWithoutHead, AfterDigest: next.digestWithoutHead, PreviousDigest: orNull(s.EventHead),
	}
	e.Digest = canon.Sum(canon.JSON(&e))
	next.EventHead = e.Digest
	return &next, e, nil
}

func (o *Observation) hasFixedMessage() bool { return fixedMessages[o.Outcome] != "" }

// apply carries out an allowed command. It changes s, so s must be a new state that is not yet shared.
func (s *State) apply(c Command) Observation {
	switch c.Type {
	case Choose:
		return s.choose(c.ChoiceID)
	case Report:
		return Observation{Outcome: ReportRecorded}
	case Redeem:
		if slices.Contains(s.Receipts, *c.Receipt) {
			return Observation{Outcome: RewardValid}
		}
		return Observation{Outcome: RewardRejected}
	case Rebuild:
		s.Generation++
		return Observation{Outcome: ViewRebuilt}
	default:
		return Observation{Outcome: Observed}
	}
}

func (s *State) choose(id string) Observation {
	ch := s.room().choice(id)
	if ch == nil {
		return Observation{Outcome: UnknownChoice}
	}
	if !containsAll(s.Inventory, ch.Requires) {
		return Observation{Outcome: Blocked}
	}
	flags := slices.DeleteFunc(slices.Clone(s.Inventory), func(flag string) bool { return slices.Contains(ch.Consumes, flag) })
	flags = append(flags, ch.Grants...)
	slices.Sort(flags)
	s.Inventory = slices.Clip(slices.Compact(flags))
	s.RoomID = ch.To
	s.Visited = appendIfAbsent(s.Visited, ch.To)
	if ch.Reward && !s.Holds(id) {
		s.issueReceipt(ch.ID, s.Revision)
	}
	return Observation{Outcome: ch.Outcome, Message: ch.Message, Reward: s.receipt(id)}
}
