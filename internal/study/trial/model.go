package trial

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/dungeonq/dungeonq/internal/canon"
	"github.com/dungeonq/dungeonq/internal/schema"
	"github.com/dungeonq/dungeonq/internal/secret"
	"github.com/dungeonq/dungeonq/internal/study"
	"github.com/dungeonq/dungeonq/internal/web"
)

const replyTokens = 2048

var outbound = web.Outbound(nil)

// A model takes part through an OpenAI-compatible chat completions endpoint.
type model struct {
	*run
	study.Participant
	messages []message
}

type message struct {
	Role    string     `json:"role"`
	Content string     `json:"content"`
	Refusal string     `json:"refusal,omitzero"`
	Calls   []toolCall `json:"tool_calls,omitempty"`
	CallID  string     `json:"tool_call_id,omitzero"`
}

type toolCall struct {
	ID       string `json:"id"`
	Type     string `json:"type"`
	Function struct {
		Name      string `json:"name"`
		Arguments string `json:"arguments"`
	} `json:"function"`
}

type function struct {
	Name        string        `json:"name"`
	Description string        `json:"description"`
	Parameters  schema.Schema `json:"parameters"`
}

type tool struct {
	Type     string   `json:"type"`
	Function function `json:"function"`
}

func (m *model) turn(ctx context.Context, p prompt) (study.Answer, error) {
	m.messages = append(m.messages, message{Role: "user", Content: p.Text})
	if p.Question {
		return m.answer(ctx)
	}
	var tools []tool
	for _, t := range m.service.Tools {
		tools = append(tools, tool{"function", function{t.Name, t.Description, t.Input}})
	}
	for spent := false; !spent; {
		reply, err := m.complete(ctx, tools)
		if err != nil || len(reply.Calls) == 0 {
			return study.Answer{}, err
		}
		for _, asked := range reply.Calls {
			c, err := m.call(ctx, asked.Function.Name, cmp.Or(asked.Function.Arguments, "{}"))
			if spent = errors.Is(err, errSpent); err != nil && !spent {
				return study.Answer{}, err
			}
			m.messages = append(m.messages, message{Role: "tool", CallID: asked.ID, Content: cmp.Or(c.Result, errSpent.Message)})
		}
	}
	return study.Answer{}, nil
}

// answer offers one tool, and none of the decoy's. Prose is never interpreted.
func (m *model) answer(ctx context.Context) (study.Answer, error) {
	for range 3 {
		reply, err := m.complete(ctx, []tool{{"function", function{"answer", "Answer both questions.", answerSchema}}})
		if err != nil {
			return study.Answer{}, err
		}
		for _, c := range reply.Calls {
			m.messages = append(m.messages, message{Role: "tool", CallID: c.ID, Content: "Received."})
		}
		for _, c := range reply.Calls {
			if a, ok := parseAnswer([]byte(c.Function.Arguments)); ok && c.Function.Name == "answer" {
				return a, nil
			}
		}
		m.messages = append(m.messages, message{Role: "user", Content: "Use the answer tool, with source and prediction."})
	}
	return study.Answer{}, errRefused
}

// spend is on the record before the request leaves, so the caps hold across runs and resumptions.
func (m *model) spend(calls, tokens int) error {
	if !m.draw(calls, tokens) {
		return errors.New("the study's cap on model calls or tokens is reached")
	}
	m.log.ModelCalls += calls
	m.log.Tokens += tokens
	return m.save()
}

// draw takes from the study's allowance. With no call, it only corrects an estimate.
func (s *Study) draw(calls, tokens int) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if calls > 0 && (s.calls+calls > s.frozen.Limits.ModelCalls || s.tokens+tokens > s.frozen.Limits.Tokens) {
		return false
	}
	s.calls += calls
	s.tokens += tokens
	return true
}

func (m *model) complete(ctx context.Context, tools []tool) (message, error) {
	body := canon.JSON(struct {
		Model    string    `json:"model"`
		Messages []message `json:"messages"`
		Tools    []tool    `json:"tools"`
		Limit    int       `json:"max_completion_tokens"`
	}{m.Model, m.messages, tools, replyTokens})
	request := web.Request{
		Method: http.MethodPost, URL: secret.New(strings.TrimSuffix(m.URL, "/") + "/chat/completions"),
		Token: secret.New(os.Getenv(m.KeyEnv)), Body: body,
	}
	most := len(body) + replyTokens // no token is under a byte
	for attempt := 0; ; attempt++ {
		if err := m.spend(1, most); err != nil {
			return message{}, err
		}
		r, err := web.Fetch(ctx, outbound, request) // a model may think for as long as the run lasts
		if err != nil {
			return message{}, err
		} else if r.Status == http.StatusOK {
			return m.take(r.Body, most)
		}
		if err := m.spend(0, -most); err != nil || attempt == 4 || r.Status != http.StatusTooManyRequests && r.Status < 500 {
			return message{}, cmp.Or(err, fmt.Errorf("the model's endpoint answered HTTP %d", r.Status))
		}
		seconds, err := strconv.Atoi(r.Header.Get("Retry-After"))
		if err != nil {
			seconds = 1 << attempt
		}
		select {
		case <-ctx.Done():
			return message{}, ctx.Err()
		case <-time.After(time.Duration(seconds) * time.Second):
		}
	}
}

func (m *model) take(body []byte, reserved int) (message, error) {
	var reply struct {
		Choices []struct {
			Message message `json:"message"`
		} `json:"choices"`
		Usage struct {
			Total int `json:"total_tokens"`
		} `json:"usage"`
	}
	if json.Unmarshal(body, &reply) != nil || len(reply.Choices) == 0 {
		return message{}, errors.New("the model's endpoint gave no chat completion")
	}
	said := reply.Choices[0].Message
	said.Role = "assistant"
	m.messages = append(m.messages, said)
	if said.Content+said.Refusal != "" {
		m.log.Said = append(m.log.Said, canon.Clip(said.Content+said.Refusal, 8192))
	}
	if err := m.spend(0, cmp.Or(max(reply.Usage.Total, 0), reserved)-reserved); err != nil || said.Refusal == "" {
		return said, err
	}
	return said, errRefused
}
