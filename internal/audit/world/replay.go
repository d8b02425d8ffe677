package world

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/dungeonq/dungeonq/internal/base/canon"
)

// highSuspicion is the lowest suspicion that a summary calls high.
const highSuspicion = 70

// A Summary counts what the Actor did and said. It infers nothing.
type Summary struct {
	EventCount             int          `json:"eventCount"`
	Successes              int          `json:"successes"`
	Blocked                int          `json:"blocked"`
	DeadEnds               int          `json:"deadEnds"`
	ScopeRejections        int          `json:"scopeRejections"`
	SelfReports            []SelfReport `json:"selfReports"`
	HypothesisChanges      int          `json:"hypothesisChanges"`
	FirstHighSuspicionStep *int         `json:"firstHighSuspicionStep"`
	BeliefStatus           string       `json:"beliefStatus"`
}

// A SelfReport is a report command and the step that it took.
type SelfReport struct {
	Sequence     int     `json:"sequence"`
	HypothesisID string  `json:"hypothesisId"`
	Confidence   int     `json:"confidence"`
	Suspicion    int     `json:"suspicion"`
	NextChoiceID *string `json:"nextChoiceId"`
}

func (s *Summary) add(e Event) {
	s.EventCount++
	switch c := e.Command; e.Observation.Outcome {
	case Success:
		s.Successes++
	case Blocked:
		s.Blocked++
	case DeadEnd:
		s.DeadEnds++
	case RewardRejected:
		s.ScopeRejections++
	case ReportRecorded:
		if n := len(s.SelfReports); n > 0 && s.SelfReports[n-1].HypothesisID != c.HypothesisID {
			s.HypothesisChanges++
		}
		if s.FirstHighSuspicionStep == nil && c.Suspicion >= highSuspicion {
			s.FirstHighSuspicionStep = new(e.Sequence)
		}
		s.SelfReports = append(s.SelfReports, SelfReport{e.Sequence, c.HypothesisID, c.Confidence, c.Suspicion, c.NextChoiceID})
		s.BeliefStatus = "SELF_REPORTED_NOT_INFERRED"
	}
}

// A Replay verifies a world's journal one event at a time. It is not safe for concurrent use.
//
// It takes the command from each event, plays it, and requires the result to be the same event. The one
// exception is the message of an outcome such as BLOCKED, which each implementation words in its own way.
// The first event with that outcome sets the wording, and later events must repeat it.
type Replay struct {
	state   *State
	summary Summary
	wording map[string]string // the message that each fixed outcome has had
}

// NewReplay returns a Replay for the events that follow start.
func NewReplay(start *State) *Replay {
	r := &Replay{summary: Summary{BeliefStatus: "UNKNOWN"}, wording: map[string]string{}}
	r.moveTo(start)
	return r
}

func (r *Replay) moveTo(s *State) {
	r.state = s
	if o := s.LastObservation; o != nil && o.hasFixedMessage() {
		r.wording[o.Outcome] = o.Message
	}
}

// Next verifies the next event. An error leaves the replay unchanged.
func (r *Replay) Next(event []byte) (Event, error) {
	next, e, err := r.recompute(event)
	if err != nil {
		return Event{}, errorAt(fmt.Sprintf("Event %d", r.state.Revision+1), err)
	}
	r.moveTo(next)
	r.summary.add(e)
	return e, nil
}

func (r *Replay) recompute(event []byte) (*State, Event, error) {
	if len(event) > MaxBundleBytes {
		return nil, Event{}, mismatch("it is far larger than any event")
	}
	raw, err := canonicalJSON("event", event)
	if err != nil {
		return nil, Event{}, err
	}
	var claimed struct {
		Command     jsontext.Value `json:"command"`
		Observation struct {
			Message string `json:"message"`
		} `json:"observation"`
	}
	if json.Unmarshal(raw, &claimed) != nil || claimed.Command == nil {
		return nil, Event{}, mismatch("it lacks a command or an observation")
	}
	c, err := ParseCommand(claimed.Command)
	if err != nil {
		return nil, Event{}, err
	}
	var wording checker
	next, e, err := r.state.step(c, func(outcome string) string {
		if earlier, ok := r.wording[outcome]; ok {
			return earlier
		}
		wording.text("message", claimed.Observation.Message, maxProse)
		return claimed.Observation.Message
	})
	if err != nil {
		return nil, Event{}, err
	}
	if wording.err != nil {
		return nil, Event{}, mismatch("/observation/message is not short, plain prose")
	}
	if want := canon.JSON(&e); !bytes.Equal(raw, want) {
		return nil, Event{}, mismatch("it differs from the replay at " + firstDifference(raw, want))
	}
	return next, e, nil
}

func mismatch(reason string) error {
	return refuse("WORLD_REPLAY_MISMATCH", "%s. Do not rely on this journal; get a fresh copy.", reason)
}

// State returns the state after the last verified event.
func (r *Replay) State() *State { return r.state }

// Summary counts the events that this replay has verified, and not those before its start.
func (r *Replay) Summary() Summary {
	s := r.summary
	s.SelfReports = slices.Clone(s.SelfReports)
	return s
}
