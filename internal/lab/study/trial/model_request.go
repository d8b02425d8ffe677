package trial

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/dungeonq/dungeonq/internal/base/canon"
	"github.com/dungeonq/dungeonq/internal/base/secret"
	"github.com/dungeonq/dungeonq/internal/base/web"
)

const (
	maxRetries    = 4       // how often a request is repeated after throttling or a server error
	maxReplyBytes = 8 << 20 // enough for the longest reply that a protocol can allow
	maxSaidBytes  = 8192    // how much of a reply's text a transcript keeps
)

var modelClient = web.Outbound(nil)

// complete asks the model for its next message, and adds that to the conversation.
func (m *model) complete(ctx context.Context, tools []tool) (message, error) {
	id := modelID{url: m.config.URL, name: m.config.Model}
	request := chatRequest{Model: m.config.Model, Messages: m.messages, Tools: tools}
	replyTokens := m.run.runner.frozen.Limits.MaxReplyTokens()
	retries := 0
	for {
		form := m.run.runner.capForms.current(id)
		body := canon.JSON(request.withCap(form, replyTokens))
		// Every token is at least one byte long, so the request cannot use more than this.
		reserved := len(body) + replyTokens
		if err := m.run.reserveModelCall(reserved); err != nil {
			return message{}, err
		}
		response, err := m.post(ctx, body)
		if err != nil {
			// The server may have done the work, so the reservation stands.
			return message{}, fmt.Errorf("call the model: %w", err)
		}
		if response.Status == http.StatusOK {
			return m.acceptReply(response, reserved)
		}

		if err := m.run.correctTokens(reserved, 0); err != nil {
			return message{}, err
		}
		if form != lastCapForm && rejectsCapForm(response) {
			m.run.runner.capForms.reject(id, form)
			continue
		}
		temporary := response.Status == http.StatusTooManyRequests || response.Status >= http.StatusInternalServerError
		if !temporary || retries == maxRetries {
			return message{}, fmt.Errorf("the model's endpoint answered HTTP %d", response.Status)
		}
		select {
		case <-ctx.Done():
			return message{}, ctx.Err()
		case <-time.After(retryDelay(response, retries)):
		}
		retries++
	}
}

// post sends one request. It has no timeout of its own, because a model may think for as long as the run lasts.
func (m *model) post(ctx context.Context, body []byte) (web.Response, error) {
	return web.Fetch(ctx, modelClient, web.Request{
		Method: http.MethodPost,
		URL:    secret.New(strings.TrimSuffix(m.config.URL, "/") + "/chat/completions"),
		Token:  secret.New(os.Getenv(m.config.KeyEnv)),
		Body:   body,
		Limit:  maxReplyBytes,
	})
}

// retryDelay returns the delay that the server asked for, or else one that doubles with each retry.
func retryDelay(response web.Response, retries int) time.Duration {
	if delay, asked := response.RetryAfter(time.Now()); asked {
		return delay
	}
	return time.Second << retries
}

// acceptReply records what the model said and what that cost. It returns the
// message unless the model refused, or the server cut it short.
func (m *model) acceptReply(response web.Response, reserved int) (message, error) {
	if response.BodyErr != nil {
		return message{}, fmt.Errorf("read the model's reply: %w", response.BodyErr)
	}
	var completion chatCompletion
	if err := json.Unmarshal(response.Body, &completion); err != nil || len(completion.Choices) == 0 {
		// The decoder's error is left out, because it may quote the reply and transcripts are published.
		return message{}, errors.New("the model's endpoint did not return a chat completion; check the participant's url")
	}
	choice := completion.Choices[0]
	if said := choice.Message.text() + choice.Message.Refusal; said != "" {
		m.run.transcript.Said = append(m.run.transcript.Said, excerpt(said, maxSaidBytes))
	}
	used := completion.Usage.Total
	if used <= 0 {
		used = reserved // The server did not report its usage, so assume the most.
	}
	if err := m.run.correctTokens(reserved, used); err != nil {
		return message{}, err
	}

	if choice.Message.Refusal != "" {
		return message{}, errNoAnswer
	}
	if err := checkFinished(choice.FinishReason, m.run.runner.frozen.Limits.MaxReplyTokens()); err != nil {
		return message{}, err
	}
	m.messages = append(m.messages, choice.Message.forHistory())
	return choice.Message, nil
}
