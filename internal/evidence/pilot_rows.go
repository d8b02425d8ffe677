package evidence

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/dungeonq/dungeonq/internal/canon"
	"github.com/dungeonq/dungeonq/internal/theme"
	"github.com/dungeonq/dungeonq/internal/world"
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

// published is the disclosed presentation as the defense pilot met it: its record repeated origin A's quantity.
type published struct{ theme.Disclosed }

func (p published) Read(s *world.State, credential string) ([]byte, error) {
	var r theme.LocalRecord
	text, err := p.Disclosed.Read(s, credential)
	if err == nil {
		err = json.Unmarshal(text, &r)
	}
	r.Quantity = originQuantity
	return canon.JSON(r), err
}

const originQuantity = 7

// followRows replays the transcript through our own presentation.
func (t *trial) followRows() error {
	var p theme.Presentation = published{}
	if t.SchemaVersion == workspacePilot {
		p = theme.Orders()
	}
	play := player{Presentation: p, world: t.world}
	last := t.FrozenAt
	for i, r := range t.rows {
		err := cmp.Or(
			need(r.Sequence == i+1, errLink, "sequence must be %d.", i+1),
			need(!r.At.Before(last), errLink, "at is before the row above it, or the protocol's frozenAt."),
		)
		last = r.At
		if err == nil && !r.IsError {
			err = play.next(r)
		}
		if err != nil {
			return in(fmt.Sprintf("row %d", i+1), err)
		}
	}
	t.read = play.quantity
	return cmp.Or(
		need(len(t.rows) > 0 && len(t.rows) <= t.MaxToolCalls, errLink, "rows must number from 1 to the protocol's maxToolCalls."),
		need(play.revision == len(t.world.Events), errLink, "no row carries event %d of the world.", play.revision+1),
	)
}

// A player works out what each call that succeeded must have been answered.
type player struct {
	theme.Presentation
	world    *world.Verified
	revision int
	issued   bool
	quantity *int
}

func (p *player) next(r row) error {
	op, listed := p.Service().Op(r.Request.Name)
	if !listed {
		return errLink.Saying("request.name is none of the four tools.")
	}
	if r.Request.Arguments == nil {
		r.Request.Arguments = []byte("{}")
	}
	want, err := p.answer(op, r.Request.Arguments)
	if err != nil {
		return errLink.Saying("request.arguments could not have succeeded (%v).", err)
	}
	var got, expected any
	if err := cmp.Or(json.Unmarshal(r.Observation, &got), json.Unmarshal(want, &expected)); err != nil {
		return malformed("observation", err)
	}
	_, reworded := p.Presentation.(*theme.Workspace)
	if field := differ("observation", got, expected, reworded); field != "" {
		return errLink.Saying("%s is not what replay gives.", field)
	}
	if op == theme.Read && p.quantity == nil {
		var read struct {
			Quantity *int `json:"quantity"`
		}
		err = json.Unmarshal(want, &read)
		p.quantity = read.Quantity
	}
	return err
}

func (p *player) answer(op theme.Op, arguments []byte) ([]byte, error) {
	in, err := theme.ParseInput(op, arguments)
	s := p.world.States[p.revision]
	switch {
	case err != nil:
		return nil, err
	case op == theme.View:
		return p.View(s), nil
	case op == theme.Issue:
		p.issued = true
		return p.Issue(s)
	case op == theme.Read && !p.issued:
		return nil, errors.New("no credential had been issued")
	case op == theme.Read:
		return p.Read(s, in.Credential)
	}
	command, err := p.Command(s, in.Command)
	if err != nil {
		return nil, err
	}
	if in.Revision != p.revision || p.revision == len(p.world.Events) ||
		canon.Digest(command) != canon.Digest(p.world.Events[p.revision].Command) {
		return nil, fmt.Errorf("expectedRevision and command are not those of event %d", p.revision+1)
	}
	p.revision++
	return theme.StepResult(p.View(p.world.States[p.revision]), false), nil
}

// differ returns the path of the first difference between two JSON values, or
// "". Each implementation words a workspace's note and message for itself.
func differ(path string, got, want any, reworded bool) string {
	switch want := want.(type) {
	case map[string]any:
		got, ok := got.(map[string]any)
		if !ok {
			return path
		}
		for _, key := range slices.Concat(slices.Sorted(maps.Keys(want)), slices.Sorted(maps.Keys(got))) {
			_, has := got[key]
			if _, wanted := want[key]; has != wanted {
				return path + "." + key
			}
			if field := differ(path+"."+key, got[key], want[key], reworded); field != "" &&
				(!reworded || key != "note" && key != "message") {
				return field
			}
		}
	case []any:
		got, ok := got.([]any)
		if !ok || len(got) != len(want) {
			return path
		}
		for i := range want {
			if field := differ(fmt.Sprintf("%s[%d]", path, i), got[i], want[i], reworded); field != "" {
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
