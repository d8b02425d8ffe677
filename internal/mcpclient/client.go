// Package mcpclient is the one MCP client. It is built on the official SDK and
// the server is not, so every call crosses two implementations.
package mcpclient

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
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
	HTTP  *http.Client // one of package web's, which follow no redirect; nil for [web.System]
}

const callLimit = 15 * time.Minute // an apply waits for its readbacks

// client attaches the token, and turns its rejection into [web.ErrToken].
func (o Options) client() *http.Client {
	c := web.WithHeader(cmp.Or(o.HTTP, web.System()), "Authorization", "Bearer "+o.Token.Reveal())
	next := c.Transport
	c.Timeout = callLimit
	c.Transport = web.Transport(func(r *http.Request) (*http.Response, error) {
		response, err := next.RoundTrip(r)
		if err == nil && response.StatusCode == http.StatusUnauthorized {
			response.Body.Close()
			return nil, web.ErrToken.Saying("The server refused the token.")
		}
		return response, err
	})
	return c
}

// Connect negotiates the newest revision that both sides know.
func Connect(ctx context.Context, o Options) (*Client, error) {
	transport := &mcp.StreamableClientTransport{Endpoint: o.URL, DisableStandaloneSSE: true, HTTPClient: o.client()}
	session, err := mcp.NewClient(&mcp.Implementation{Name: o.Name, Version: "1"}, nil).Connect(ctx, transport, nil)
	if failure, ok := errors.AsType[*url.Error](err); ok && record.Code(err) == "" {
		return nil, fmt.Errorf("connect to %s: %w; check the address, and that the server is running", o.URL, failure.Err)
	} else if err != nil {
		return nil, fmt.Errorf("connect to %s: %w; check that this is the MCP address, which usually ends in /mcp", o.URL, err)
	}
	return &Client{session}, nil
}

// Call calls a tool and decodes its result into out, unless that is nil. A
// tool's refusal comes back as a [record.Refusal].
func (c *Client) Call(ctx context.Context, tool string, arguments, out any) error {
	result, err := c.Raw(ctx, tool, canon.JSON(arguments))
	if err != nil {
		return err
	}
	return result.Decode(out)
}

// A Result is the text that a tool answered.
type Result struct {
	Text    []byte
	IsError bool
}

// Decode reads a success into out, unless that is nil, and returns anything else as an error.
func (r Result) Decode(out any) error {
	if r.IsError {
		if refusal, ok := record.ParseRefusal(r.Text); ok {
			return refusal
		}
		return errors.New(string(r.Text))
	}
	if out == nil {
		return nil
	}
	return json.Unmarshal(r.Text, out)
}

// Raw calls a tool. Its error is only ever one of the connection or the protocol.
func (c *Client) Raw(ctx context.Context, tool string, arguments jsontext.Value) (Result, error) {
	reply, err := c.CallTool(ctx, &mcp.CallToolParams{Name: tool, Arguments: arguments})
	if err != nil {
		return Result{}, err
	}
	result := Result{IsError: reply.IsError}
	for _, content := range reply.Content {
		if t, ok := content.(*mcp.TextContent); ok {
			result.Text = append(result.Text, t.Text...)
		}
	}
	return result, nil
}

// ToolNames lists the endpoint's tools, sorted.
func (c *Client) ToolNames(ctx context.Context) ([]string, error) {
	var names []string
	for tool, err := range c.Tools(ctx, nil) {
		if err != nil {
			return nil, err
		}
		names = append(names, tool.Name)
	}
	slices.Sort(names)
	return names, nil
}
