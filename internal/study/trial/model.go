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
	"github.com/dungeonq/dungeonq/internal/secret"
	"github.com/dungeonq/dungeonq/internal/study"
	"github.com/dungeonq/dungeonq/internal/web"
)

const (
	maxRetries    = 4       // of a request that is throttled or meets a server error
	maxReplyBytes = 8 << 20 // leaves room for the longest reply that a protocol can allow
)

var outbound = web.Outbound(nil)

// A model takes part through an OpenAI-compatible chat completions endpoint.
type model struct {
	*run
	study.Participant
	messages []message
}

// A modelID names one model at one endpoint.
type modelID struct{ url, model string }

func (m *model) turn(ctx context.Context, p prompt) (study.Answer, error) {
	m.messages = append(m.messages, message{Role: "user", Content: canon.JSON(p.Text)})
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
			result := cmp.Or(c.Result, errSpent.Message)
			m.messages = append(m.messages, message{Role: "tool", CallID: asked.ID, Content: canon.JSON(result)})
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
			m.messages = append(m.messages, message{Role: "tool", CallID: c.ID, Content: canon.JSON("Received.")})
		}
		for _, c := range reply.Calls {
			if a, ok := parseAnswer([]byte(c.Function.Arguments)); ok && c.Function.Name == "answer" {
				return a, nil
			}
		}
		m.messages = append(m.messages, message{Role: "user", Content: canon.JSON("Use the answer tool, with source and prediction.")})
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

// capForm returns the form of the reply cap to send to this model.
func (m *model) capForm() capForm {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.capForms[modelID{m.URL, m.Model}]
}

// skipCapForm keeps this run and later ones from sending a form that the model has rejected.
func (m *model) skipCapForm(rejected capForm) {
	m.mu.Lock()
	defer m.mu.Unlock()
	id := modelID{m.URL, m.Model}
	m.capForms[id] = max(m.capForms[id], rejected+1)
}

// complete asks the model for its next message.
func (m *model) complete(ctx context.Context, tools []tool) (message, error) {
	replyTokens := m.frozen.Limits.MaxReplyTokens()
	for retries := 0; ; {
		form := m.capForm()
		body := canon.JSON(chatRequest{Model: m.Model, Messages: m.messages, Tools: tools}.capped(form, replyTokens))
		reserved := len(body) + replyTokens // no token is under a byte
		if err := m.spend(1, reserved); err != nil {
			return message{}, err
		}
		r, err := web.Fetch(ctx, outbound, web.Request{ // a model may think for as long as the run lasts
			Method: http.MethodPost, URL: secret.New(strings.TrimSuffix(m.URL, "/") + "/chat/completions"),
			Token: secret.New(os.Getenv(m.KeyEnv)), Body: body, Limit: maxReplyBytes,
		})
		if err != nil {
			return message{}, err
		}
		if r.Status == http.StatusOK {
			return m.take(r, reserved)
		}
		if err := m.spend(0, -reserved); err != nil {
			return message{}, err
		}
		if form != onlyMaxTokens && rejectsCapForm(r) {
			m.skipCapForm(form)
			continue
		}
		if retries == maxRetries || r.Status != http.StatusTooManyRequests && r.Status < 500 {
			return message{}, fmt.Errorf("the model's endpoint answered HTTP %d", r.Status)
		}
		seconds, err := strconv.Atoi(r.Header.Get("Retry-After"))
		if err != nil {
			seconds = 1 << retries
		}
		retries++
		select {
		case <-ctx.Done():
			return message{}, ctx.Err()
		case <-time.After(time.Duration(seconds) * time.Second):
		}
	}
}

// take records a reply and what it cost, and returns its message if the model finished it.
func (m *model) take(r web.Response, reserved int) (message, error) {
	if r.BodyErr != nil {
		return message{}, fmt.Errorf("read the model's reply: %w", r.BodyErr)
	}
	var reply chatCompletion
	if json.Unmarshal(r.Body, &reply) != nil || len(reply.Choices) == 0 {
		return message{}, errors.New("the model's endpoint gave no chat completion")
	}
	said := reply.Choices[0].Message
	if words := said.text() + said.Refusal; words != "" {
		m.log.Said = append(m.log.Said, excerpt(words, 8192))
	}
	used := reply.Usage.Total
	if used <= 0 {
		used = reserved
	}
	if err := m.spend(0, used-reserved); err != nil {
		return message{}, err
	}
	if said.Refusal != "" {
		return message{}, errRefused
	}
	if err := checkFinished(reply.Choices[0].FinishReason, m.frozen.Limits.MaxReplyTokens()); err != nil {
		return message{}, err
	}
	m.messages = append(m.messages, said.forHistory())
	return said, nil
}
