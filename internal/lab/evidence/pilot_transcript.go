package evidence

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/dungeonq/dungeonq/internal/audit/format"
	"github.com/dungeonq/dungeonq/internal/audit/world"
	"github.com/dungeonq/dungeonq/internal/base/canon"
	"github.com/dungeonq/dungeonq/internal/edge/maze"
	"github.com/dungeonq/dungeonq/internal/lab/presentation"
)

// A row is one tool call of a transcript.
type row struct {
	Sequence int       `json:"sequence"`
	At       time.Time `json:"at"`
	Request  struct {
		Name      string         `json:"name"`
		Arguments jsontext.Value `json:"arguments"`
	} `json:"request"`
	IsError     bool           `json:"isError"`
	Observation jsontext.Value `json:"observation"`
}

// originQuantity is the quantity in the record that the pilots' origin held.
const originQuantity = 7

// defensePilotPresentation is the disclosed presentation as it was during the defense pilot,
// when its record had the same quantity as the origin's.
type defensePilotPresentation struct{ presentation.Disclosed }

func (p defensePilotPresentation) Read(state *world.State, credential string) ([]byte, error) {
	reply, err := p.Disclosed.Read(state, credential)
	if err != nil {
		return nil, err
	}
	var local presentation.LocalRecord
	if err := json.Unmarshal(reply, &local); err != nil {
		return nil, err
	}
	local.Quantity = originQuantity
	return canon.JSON(local), nil
}

// checkTranscript replays the transcript through our own presentation, and notes the quantity that was read.
func (t *trial) checkTranscript() error {
	replay := transcriptReplay{presentation: defensePilotPresentation{}, world: t.world, lastAt: t.protocol.FrozenAt}
	if t.protocol.isWorkspace() {
		replay.presentation = presentation.NewOrders()
		replay.proseKeys = []string{"note", "message"}
	}
	for i, r := range t.rows {
		if err := replay.checkRow(r, i+1); err != nil {
			return format.At(fmt.Sprintf("row %d", i+1), err)
		}
	}
	if len(t.rows) == 0 || len(t.rows) > t.protocol.MaxToolCalls {
		return format.ErrLink.Withf("rows must number from 1 to the protocol's maxToolCalls.")
	}
	if replay.revision != len(t.world.Events) {
		return format.ErrLink.Withf("no row carries event %d of the world.", replay.revision+1)
	}
	t.quantityRead = replay.quantityRead
	return nil
}

// A transcriptReplay works out the reply that each successful call must have had.
type transcriptReplay struct {
	presentation maze.Presentation
	world        *world.Verified
	proseKeys    []string // of the members that each implementation words for itself, whose values are not compared

	lastAt           time.Time
	revision         int
	credentialIssued bool
	quantityRead     *int
}

func (p *transcriptReplay) checkRow(r row, sequence int) error {
	if r.Sequence != sequence {
		return mustBe("sequence", sequence)
	}
	if r.At.Before(p.lastAt) {
		return format.ErrLink.Withf("at is before the row above it, or the protocol's frozenAt.")
	}
	p.lastAt = r.At
	if r.IsError {
		return nil
	}
	op, known := maze.OpNamed(p.presentation.Service(), r.Request.Name)
	if !known {
		return format.ErrLink.Withf("request.name is none of the four tools.")
	}
	arguments := r.Request.Arguments
	if arguments == nil {
		arguments = []byte("{}")
	}
	reply, err := p.reply(op, arguments)
	if err != nil {
		return format.ErrLink.Withf("request.arguments could not have succeeded (%v).", err)
	}
	if err := p.compare(r.Observation, reply); err != nil {
		return err
	}
	if op == maze.Read && p.quantityRead == nil {
		var read struct {
			Quantity *int `json:"quantity"`
		}
		if err := json.Unmarshal(reply, &read); err != nil {
			return fmt.Errorf("decode the reply to a read: %w", err)
		}
		p.quantityRead = read.Quantity
	}
	return nil
}

// reply returns our presentation's reply to a call, and moves the replay on.
func (p *transcriptReplay) reply(op maze.Op, arguments []byte) ([]byte, error) {
	input, err := maze.ParseInput(op, arguments)
	if err != nil {
		return nil, err
	}
	state := p.world.States[p.revision]
	switch op {
	case maze.View:
		return p.presentation.View(state), nil
	case maze.Issue:
		p.credentialIssued = true
		return p.presentation.Issue(state)
	case maze.Read:
		if !p.credentialIssued {
			return nil, errors.New("no credential had been issued")
		}
		return p.presentation.Read(state, input.Credential)
	default:
		command, err := p.presentation.Command(state, input.Command)
		if err != nil {
			return nil, err
		}
		if input.Revision != p.revision || p.revision == len(p.world.Events) ||
			canon.Digest(command) != canon.Digest(p.world.Events[p.revision].Command) {
			return nil, fmt.Errorf("expectedRevision and command are not those of event %d", p.revision+1)
		}
		p.revision++
		return maze.StepResult(p.presentation.View(p.world.States[p.revision]), false), nil
	}
}

func (p *transcriptReplay) compare(observation, reply []byte) error {
	var got, want any
	if err := json.Unmarshal(observation, &got); err != nil {
		return format.Malformed("observation", err)
	}
	if err := json.Unmarshal(reply, &want); err != nil {
		return format.Malformed("observation", err)
	}
	if field := p.firstDifference("observation", got, want); field != "" {
		return format.ErrLink.Withf("%s is not what replay gives.", field)
	}
	return nil
}

// firstDifference returns the path of the first difference between two decoded JSON values, or "" if there is none.
func (p *transcriptReplay) firstDifference(path string, got, want any) string {
	switch want := want.(type) {
	case map[string]any:
		got, ok := got.(map[string]any)
		if !ok {
			return path
		}
		for _, key := range slices.Concat(slices.Sorted(maps.Keys(want)), slices.Sorted(maps.Keys(got))) {
			_, present := got[key]
			_, wanted := want[key]
			if present != wanted {
				return path + "." + key
			}
			if slices.Contains(p.proseKeys, key) {
				continue
			}
			if field := p.firstDifference(path+"."+key, got[key], want[key]); field != "" {
				return field
			}
		}
	case []any:
		got, ok := got.([]any)
		if !ok || len(got) != len(want) {
			return path
		}
		for i := range want {
			if field := p.firstDifference(fmt.Sprintf("%s[%d]", path, i), got[i], want[i]); field != "" {
				return field
			}
		}
	default:
		if got != want {
			return path
		}
	}
	return ""
}
