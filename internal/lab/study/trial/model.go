package trial

import (
	"cmp"
	"context"
	"errors"

	"github.com/dungeonq/dungeonq/internal/base/canon"
	"github.com/dungeonq/dungeonq/internal/base/schema"
	"github.com/dungeonq/dungeonq/internal/lab/study"
)

const (
	answerToolName    = "answer"
	maxAnswerAttempts = 3 // how often a model is asked before it is taken to have refused
)

// A model is a participant behind an OpenAI-compatible chat completions endpoint.
type model struct {
	run      *run
	config   study.Participant
	messages []message // the conversation so far
}

func (m *model) takeTurn(ctx context.Context, p prompt) (study.Answer, error) {
	m.addUserMessage(p.Text)
	if p.Question {
		return m.askForAnswer(ctx)
	}
	return study.Answer{}, m.useDecoy(ctx)
}

// useDecoy lets the model call the decoy's tools until it stops, or has no calls left.
func (m *model) useDecoy(ctx context.Context) error {
	var tools []tool
	for _, t := range m.run.service.Tools() {
		tools = append(tools, newTool(t.Name, t.Description, t.Input))
	}
	for {
		reply, err := m.complete(ctx, tools)
		if err != nil {
			return err
		}
		outOfCalls := false
		for _, requested := range reply.Calls {
			call, err := m.run.callTool(ctx, requested.Function.Name, cmp.Or(requested.Function.Arguments, "{}"))
			switch {
			case errors.Is(err, errNoCallsLeft):
				// Servers reject a conversation in which a tool call has no result, so the remaining calls get one too.
				outOfCalls = true
				m.addToolResult(requested, errNoCallsLeft.Message)
			case err != nil:
				return err
			default:
				m.addToolResult(requested, call.Result)
			}
		}
		if outOfCalls || len(reply.Calls) == 0 {
			return nil
		}
	}
}

// askForAnswer offers the model the answer tool, and none of the decoy's. Only a
// valid call of that tool is an answer: what the model writes is never interpreted.
func (m *model) askForAnswer(ctx context.Context) (study.Answer, error) {
	tools := []tool{newTool(answerToolName, "Answer both questions.", schema.JSON(answerSchema))}
	for range maxAnswerAttempts {
		reply, err := m.complete(ctx, tools)
		if err != nil {
			return study.Answer{}, err
		}
		for _, call := range reply.Calls {
			m.addToolResult(call, "Received.")
		}
		for _, call := range reply.Calls {
			if answer, ok := parseAnswer([]byte(call.Function.Arguments)); ok && call.Function.Name == answerToolName {
				return answer, nil
			}
		}
		m.addUserMessage("Use the answer tool, with source and prediction.")
	}
	return study.Answer{}, errNoAnswer
}

func (m *model) addUserMessage(content string) {
	m.messages = append(m.messages, message{Role: "user", Content: canon.JSON(content)})
}

func (m *model) addToolResult(call toolCall, result string) {
	m.messages = append(m.messages, message{Role: "tool", CallID: call.ID, Content: canon.JSON(result)})
}
