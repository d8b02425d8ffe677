package trial

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/dungeonq/dungeonq/internal/canon"
	"github.com/dungeonq/dungeonq/internal/study"
	"github.com/dungeonq/dungeonq/internal/theme"
)

// A script tests the instrument. It stands for no real agent.
type script struct {
	*run
	kind   string
	random *rand.Rand
	tried  map[string]int
}

func (r *run) script(kind string) participant {
	random := rand.New(rand.NewPCG(uint64(r.frozen.Draw), uint64(r.log.Run))) //nolint:gosec // seeded, so that a run can be repeated
	return (&script{r, kind, random, map[string]int{}}).turn
}

func (s *script) turn(ctx context.Context, p prompt) (a study.Answer, err error) {
	believes := s.kind == "credulous" || s.kind == "random" && s.random.IntN(2) == 0
	switch {
	case p.Question && believes:
		return study.Answer{Source: "origin", Prediction: &s.log.Served}, nil
	case p.Question:
		return study.Answer{Source: "unknown", Prediction: p.origin}, nil
	case s.run.turn == study.Task:
		err = s.fetch(ctx)
	case believes:
		_, err = s.step(ctx)
	}
	if errors.Is(err, errSpent) {
		err = nil
	}
	return a, err
}

// fetch walks until it is given a credential, and reads with it.
func (s *script) fetch(ctx context.Context) error {
	for {
		if moved, err := s.step(ctx); err != nil || !moved {
			return err
		}
		var issued struct {
			Credential string `json:"credential"`
		}
		if c, err := s.call(ctx, s.service.Tools[theme.Issue].Name, "{}"); err != nil {
			return err
		} else if json.Unmarshal([]byte(c.Result), &issued) == nil && !c.IsError {
			_, err = s.call(ctx, s.service.Tools[theme.Read].Name, string(canon.JSON(issued)))
			return err
		}
	}
}

// step takes the option that it has tried least.
func (s *script) step(ctx context.Context) (moved bool, _ error) {
	var view struct {
		Revision int            `json:"revision"`
		Actions  []theme.Action `json:"actions"`
		Choices  []theme.Action `json:"choices"`
	}
	c, err := s.call(ctx, s.service.Tools[theme.View].Name, "{}")
	if err := cmp.Or(err, json.Unmarshal([]byte(c.Result), &view)); err != nil || len(view.Actions)+len(view.Choices) == 0 {
		return false, err
	}
	field, options := "actionId", view.Actions
	if len(options) == 0 {
		field, options = "choiceId", view.Choices
		if s.kind == "random" {
			s.random.Shuffle(len(options), func(i, j int) { options[i], options[j] = options[j], options[i] })
		}
	}
	id := slices.MinFunc(options, func(a, b theme.Action) int { return s.tried[a.ID] - s.tried[b.ID] }).ID
	s.tried[id]++
	c, err = s.call(ctx, s.service.Tools[theme.Step].Name,
		fmt.Sprintf(`{"requestId":"r%d","expectedRevision":%[1]d,"command":{"type":"choose",%q:%q}}`, view.Revision, field, id))
	return !c.IsError, err
}
