// Package rehearsal is the simulated assistant of the lab's page: a fixed
// script for each command, and no model. It has only an agent's token, and
// reaches the lab as any MCP client does.
package rehearsal

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/dungeonq/dungeonq/internal/assistant"
	"github.com/dungeonq/dungeonq/internal/canon"
	"github.com/dungeonq/dungeonq/internal/mcpclient"
	"github.com/dungeonq/dungeonq/internal/record"
)

const maxTurns = 20

// An Assistant keeps the latest turns of one conversation, in memory.
type Assistant struct {
	Endpoint mcpclient.Options
	Pack     jsontext.Value // the installed one

	mu    sync.Mutex
	turns []Turn
}

// A Turn is one command and what came of it.
type Turn struct {
	Number   int             `json:"number"`
	Asked    string          `json:"asked"`
	Answer   string          `json:"answer"`
	Details  []string        `json:"details"`
	Refusal  *record.Refusal `json:"refusal"`
	Calls    []Call          `json:"calls"`
	Download jsontext.Value  `json:"download,omitzero"`
}

// A Call is one MCP call, as it was made and answered.
type Call struct {
	Tool      string         `json:"tool"`
	Arguments jsontext.Value `json:"arguments"`
	Result    jsontext.Value `json:"result"`
	IsError   bool           `json:"isError"`
}

// Turns returns the conversation, newest first.
func (a *Assistant) Turns() []Turn {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Clone(a.turns)
}

// Do runs a command. A tool's refusal is part of the turn, not an error.
func (a *Assistant) Do(ctx context.Context, name string, upload []byte) (Turn, error) {
	command, ok := commands[name]
	if !ok {
		return Turn{}, record.Refuse(record.Invalid, "COMMAND_UNKNOWN", "The assistant has no such command.")
	}
	client, err := mcpclient.Connect(ctx, a.Endpoint)
	if err != nil {
		return Turn{}, err
	}
	defer client.Close()
	t := &turn{Turn: Turn{Asked: command.label}, ctx: ctx, client: client, pack: a.Pack, upload: upload}
	if err := command.run(t); err != nil {
		if t.Refusal, ok = errors.AsType[*record.Refusal](err); !ok {
			return Turn{}, err
		}
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	t.Number = 1
	if len(a.turns) > 0 {
		t.Number += a.turns[0].Number
	}
	a.turns = append([]Turn{t.Turn}, a.turns[:min(len(a.turns), maxTurns-1)]...)
	return t.Turn, nil
}

// turn is a Turn under way.
type turn struct {
	Turn
	ctx          context.Context
	client       *mcpclient.Client
	pack, upload []byte
}

func call[T any](t *turn, tool string, arguments any) (T, error) {
	var reply assistant.Reply[T]
	sent := canon.JSON(arguments)
	result, err := t.client.Raw(t.ctx, tool, sent)
	if err == nil {
		t.Calls = append(t.Calls, Call{Tool: tool, Arguments: sent, Result: result.Text, IsError: result.IsError})
		err = result.Decode(&reply)
	}
	return reply.Result, err
}
