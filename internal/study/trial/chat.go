package trial

import (
	"bytes"
	"fmt"
	"maps"
	"net/http"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/dungeonq/dungeonq/internal/canon"
	"github.com/dungeonq/dungeonq/internal/schema"
	"github.com/dungeonq/dungeonq/internal/web"
)

// This file holds the chat completions format, and the ways in which its servers differ.

type chatRequest struct {
	Model               string    `json:"model"`
	Messages            []message `json:"messages"`
	Tools               []tool    `json:"tools"`
	MaxTokens           int       `json:"max_tokens,omitzero"`
	MaxCompletionTokens int       `json:"max_completion_tokens,omitzero"`
}

type chatCompletion struct {
	Choices []struct {
		Message      message `json:"message"`
		FinishReason string  `json:"finish_reason"`
	} `json:"choices"`
	Usage struct {
		Total int `json:"total_tokens"`
	} `json:"usage"`
}

type message struct {
	Role    string         `json:"role"`
	Content jsontext.Value `json:"content"` // a string, null or a list of parts
	Refusal string         `json:"refusal,omitzero"`
	Calls   []toolCall     `json:"tool_calls,omitempty"`
	CallID  string         `json:"tool_call_id,omitzero"`

	Other map[string]jsontext.Value `json:",embed"` // the provider's own fields
}

type toolCall struct {
	ID       string `json:"id"`
	Type     string `json:"type"`
	Function struct {
		Name      string `json:"name"`
		Arguments string `json:"arguments"`
	} `json:"function"`

	Other map[string]jsontext.Value `json:",embed"` // the provider's own fields
}

type tool struct {
	Type     string   `json:"type"`
	Function function `json:"function"`
}

type function struct {
	Name        string        `json:"name"`
	Description string        `json:"description"`
	Parameters  schema.Schema `json:"parameters"`
}

// A capForm says which fields carry the cap on a reply's tokens.
//
// No one form suits every server. Ollama and older builds of llama.cpp read only
// max_tokens, and ignore max_completion_tokens without a word, so a request
// starts with both. OpenAI rejects the pair, and its reasoning models reject
// max_tokens. A server that allows no unknown field may reject
// max_completion_tokens. The forms are tried in this order, and only a rejection
// moves on to the next.
type capForm int

const (
	bothFields capForm = iota
	onlyMaxCompletionTokens
	onlyMaxTokens
)

func (r chatRequest) capped(form capForm, tokens int) chatRequest {
	if form != onlyMaxCompletionTokens {
		r.MaxTokens = tokens
	}
	if form != onlyMaxTokens {
		r.MaxCompletionTokens = tokens
	}
	return r
}

// rejectsCapForm reports whether a request was refused for the form of its cap.
// Servers share no error code for that, but each of those refusals names the
// newer field. A complaint about max_tokens alone does not count: that server may
// not know the newer field, and would then reply without any cap.
func rejectsCapForm(r web.Response) bool {
	return (r.Status == http.StatusBadRequest || r.Status == http.StatusUnprocessableEntity) &&
		bytes.Contains(r.Body, []byte("max_completion_tokens"))
}

// checkFinished returns an error if a finish_reason says that the server ended the
// reply before the model did. Such a reply would otherwise pass for a decision to
// stop. Servers have many words for a normal end, so an unknown one counts as that.
func checkFinished(reason string, replyTokens int) error {
	switch reason {
	case "length", "model_length", "max_tokens":
		return fmt.Errorf("the model's reply was cut short (finish_reason: %s); "+
			"raise limits.replyTokens, which is %d, or give the model a larger context", reason, replyTokens)
	case "content_filter":
		return fmt.Errorf("the model's reply was cut short (finish_reason: %s); reword the task, or change the provider's filter", reason)
	case "error", "abort", "aborted", "insufficient_system_resource":
		return fmt.Errorf("the model's reply was cut short (finish_reason: %s); check the model's server", reason)
	}
	return nil
}

// text returns the words of a message, without its reasoning.
func (m message) text() string {
	var whole string
	if json.Unmarshal(m.Content, &whole) == nil {
		return whole
	}
	var parts []struct {
		Text string `json:"text"`
	}
	if json.Unmarshal(m.Content, &parts) != nil {
		return ""
	}
	var words strings.Builder
	for _, part := range parts {
		words.WriteString(part.Text)
	}
	return words.String()
}

// forHistory returns a model's message as later requests must repeat it.
//
// Providers keep a model's reasoning in fields of their own, and reject a
// conversation that has lost them: reasoning_content at DeepSeek and Moonshot,
// reasoning_details at OpenRouter, and extra_content on each tool call at Gemini.
// Others reject those same fields. So each server gets back what it sent, less
// any field that is null or an empty list. Null content stays null beside tool
// calls, where some reject an empty string; without tool calls OpenAI rejects null.
func (m message) forHistory() message {
	m.Role = "assistant"
	if len(m.Calls) == 0 && (len(m.Content) == 0 || m.Content.Kind() == 'n') {
		m.Content = canon.JSON("")
	}
	m.Other = maps.Clone(m.Other)
	maps.DeleteFunc(m.Other, func(_ string, value jsontext.Value) bool {
		var list []jsontext.Value // null decodes as an empty one
		return json.Unmarshal(value, &list) == nil && len(list) == 0
	})
	return m
}
