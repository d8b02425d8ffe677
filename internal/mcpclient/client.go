// Package mcpclient is the one MCP client. It is built on the official SDK and
// the server is not, so every call crosses two implementations.
package mcpclient

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/dungeonq/dungeonq/internal/canon"
	"github.com/dungeonq/dungeonq/internal/record"
	"github.com/dungeonq/dungeonq/internal/secret"
	"github.com/dungeonq/dungeonq/internal/web"
)

// A Client is a connection to one MCP endpoint.
type Client struct{ *mcp.ClientSession }

// Options say how to reach an endpoint.
type Options struct {
	URL   string
	Token secret.Value
	Name  string       // what the client calls itself
	HTTP  *http.Client // nil for the default
}

const callLimit = 15 * time.Minute // an apply waits for its readbacks

// client attaches the token. It follows no redirect, so the token goes only where it was meant to.
func (o Options) client() *http.Client {
	next := http.DefaultTransport
	if o.HTTP != nil && o.HTTP.Transport != nil {
		next = o.HTTP.Transport
	}
	return &http.Client{
		Timeout:       callLimit,
		Transport:     bearer{o.Token, next},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

type bearer struct {
	token secret.Value
	next  http.RoundTripper
}

func (b bearer) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+b.token.Reveal())
	response, err := b.next.RoundTrip(r)
	if err == nil && response.StatusCode == http.StatusUnauthorized {
		response.Body.Close()
		return nil, web.ErrToken.Saying("The server refused the token.")
	}
	return response, err
}

// Connect negotiates the newest revision that both sides know.
func Connect(ctx context.Context, o Options) (*Client, error) {
	transport := &mcp.StreamableClientTransport{Endpoint: o.URL, DisableStandaloneSSE: true, HTTPClient: o.client()}
	session, err := mcp.NewClient(&mcp.Implementation{Name: o.Name, Version: "1"}, nil).Connect(ctx, transport, nil)
	if err != nil {
		return nil, fmt.Errorf("connect to %s: %w", o.URL, err)
	}
	return &Client{session}, nil
}

// Call calls a tool and decodes its result into out, unless that is nil. A
// tool's refusal comes back as a [record.Refusal].
func (c *Client) Call(ctx context.Context, tool string, arguments, out any) error {
	text, isError, err := c.Raw(ctx, tool, canon.JSON(arguments))
	switch refusal := new(record.Refusal); {
	case err != nil:
		return err
	case isError && json.Unmarshal(text, refusal) == nil && refusal.Code != "":
		return refusal
	case isError:
		return errors.New(string(text))
	case out == nil:
		return nil
	}
	return json.Unmarshal(text, out)
}

// Raw calls a tool and returns the text of its result.
func (c *Client) Raw(ctx context.Context, tool string, arguments jsontext.Value) (text []byte, isError bool, err error) {
	result, err := c.CallTool(ctx, &mcp.CallToolParams{Name: tool, Arguments: arguments})
	if err != nil {
		return nil, false, err
	}
	for _, content := range result.Content {
		if t, ok := content.(*mcp.TextContent); ok {
			text = append(text, t.Text...)
		}
	}
	return text, result.IsError, nil
}
