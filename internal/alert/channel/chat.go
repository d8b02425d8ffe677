package channel

import (
	"context"
	"net/http"
	"strings"

	"github.com/dungeonq/dungeonq/internal/alert"
	"github.com/dungeonq/dungeonq/internal/canon"
)

// Slack posts to an incoming webhook.
type Slack struct{ Endpoint }

type slackText struct {
	Type string `json:"type"`
	Text string `json:"text"`
}

type slackBlock struct {
	Type string    `json:"type"`
	Text slackText `json:"text"`
}

var slackEscape = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

// Send implements [alert.Sender].
func (s Slack) Send(ctx context.Context, m alert.Message) (string, error) {
	title := slackEscape.Replace(plain(m.Title))
	blocks := []slackBlock{
		{"header", slackText{"plain_text", canon.Clip(title, 150)}},
		{"section", slackText{"plain_text", canon.Clip(slackEscape.Replace(strings.Join(lines(m), "\n")), 3000)}},
	}
	if m.Link != "" {
		blocks = append(blocks, slackBlock{"section", slackText{"mrkdwn", "<" + slackEscape.Replace(m.Link) + "|Open the desk>"}})
	}
	return s.post(ctx, canon.JSON(struct {
		Text        string       `json:"text"`
		Blocks      []slackBlock `json:"blocks"`
		UnfurlLinks bool         `json:"unfurl_links"`
		UnfurlMedia bool         `json:"unfurl_media"`
	}{Text: title, Blocks: blocks}), nil, http.StatusBadRequest, http.StatusForbidden, http.StatusNotFound, http.StatusGone)
}

// Teams posts to a Workflows webhook, which accepts a card and may fail to post it later.
type Teams struct{ Endpoint }

// An element is one part of an Adaptive Card. A TextRun, unlike a TextBlock, is not Markdown.
type element struct {
	Type    string    `json:"type"`
	Version string    `json:"version,omitzero"`
	Text    string    `json:"text,omitzero"`
	Weight  string    `json:"weight,omitzero"`
	Title   string    `json:"title,omitzero"`
	URL     string    `json:"url,omitzero"`
	Inlines []element `json:"inlines,omitzero"`
	Body    []element `json:"body,omitzero"`
	Actions []element `json:"actions,omitzero"`
}

// Send implements [alert.Sender].
func (t Teams) Send(ctx context.Context, m alert.Message) (string, error) {
	card := element{Type: "AdaptiveCard", Version: "1.5"}
	for _, line := range append([]string{plain(m.Title)}, lines(m)...) {
		card.Body = append(card.Body, element{Type: "RichTextBlock", Inlines: []element{{Type: "TextRun", Text: line}}})
	}
	card.Body[0].Inlines[0].Weight = "Bolder"
	if m.Link != "" {
		card.Actions = []element{{Type: "Action.OpenUrl", Title: "Open the desk", URL: m.Link}}
	}
	type attachment struct {
		ContentType string  `json:"contentType"`
		Content     element `json:"content"`
	}
	return t.post(ctx, canon.JSON(struct {
		Type        string       `json:"type"`
		Attachments []attachment `json:"attachments"`
	}{"message", []attachment{{"application/vnd.microsoft.card.adaptive", card}}}), nil, http.StatusGone)
}
