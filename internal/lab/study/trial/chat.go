package trial

import (
	"fmt"
	"maps"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/dungeonq/dungeonq/internal/base/canon"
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
	Name        string         `json:"name"`
	Description string         `json:"description"`
	Parameters  jsontext.Value `json:"parameters"`
}

func newTool(name, description string, parameters jsontext.Value) tool {
	return tool{Type: "function", Function: function{Name: name, Description: description, Parameters: parameters}}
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
// Others reject those same fields. So each server gets back what it sent, without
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
