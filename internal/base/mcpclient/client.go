// Package mcpclient connects to MCP servers over HTTP. It has a client, a bridge
// for clients that speak only stdio, and the configuration for well-known clients.
//
// The client is built on the official SDK, and DungeonQ's server is not. So every
// call that a lab or a test makes checks one implementation against the other.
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

	"github.com/dungeonq/dungeonq/internal/base/canon"
	"github.com/dungeonq/dungeonq/internal/base/refusal"
	"github.com/dungeonq/dungeonq/internal/base/secret"
	"github.com/dungeonq/dungeonq/internal/base/web"
)

// A Client is a connection to one MCP endpoint.
type Client struct{ *mcp.ClientSession }

// Options say how to reach an endpoint.
type Options struct {
	URL   string
	Token secret.Value
	Name  string       // what the client calls itself
	HTTP  *http.Client // must not follow redirects, which would leak the token; nil means [web.SystemClient]
}

// callTimeout is long because the tool that applies a rotation waits for its readbacks.
const callTimeout = 15 * time.Minute

// httpClient returns a client that sends the token, and reports a status of 401 as [web.ErrToken].
func (o Options) httpClient() *http.Client {
	c := web.WithHeader(cmp.Or(o.HTTP, web.SystemClient()), "Authorization", "Bearer "+o.Token.Reveal())
	next := c.Transport
	c.Timeout = callTimeout
	c.Transport = web.Transport(func(r *http.Request) (*http.Response, error) {
		response, err := next.RoundTrip(r)
		if err == nil && response.StatusCode == http.StatusUnauthorized {
			response.Body.Close()
			return nil, web.ErrToken.Withf("The server refused the token.")
		}
		return response, err
	})
	return c
}

// Connect opens a connection in the newest protocol revision that both sides support. The caller must close it.
func Connect(ctx context.Context, o Options) (*Client, error) {
	transport := &mcp.StreamableClientTransport{Endpoint: o.URL, DisableStandaloneSSE: true, HTTPClient: o.httpClient()}
	session, err := mcp.NewClient(&mcp.Implementation{Name: o.Name, Version: "1"}, nil).Connect(ctx, transport, nil)
	if failure, ok := errors.AsType[*url.Error](err); ok && refusal.Code(err) == "" {
		return nil, fmt.Errorf("connect to %s: %w; check the address, and that the server is running", o.URL, failure.Err)
	}
	if err != nil {
		return nil, fmt.Errorf("connect to %s: %w; check that this is the MCP address, which usually ends in /mcp", o.URL, err)
	}
	return &Client{session}, nil
}

// Call calls a tool and decodes its result into out, unless that is nil. A
// tool's refusal comes back as a [refusal.Error].
func (c *Client) Call(ctx context.Context, tool string, arguments, out any) error {
	result, err := c.Raw(ctx, tool, canon.JSON(arguments))
	if err != nil {
		return err
	}
	return result.Decode(out)
}

// A Result is a tool's reply: the text of its content, and whether that describes an error.
type Result struct {
	Text    []byte
	IsError bool
}

// Decode decodes a successful result into out, unless out is nil. It returns an
// error result as an error, which is a [refusal.Error] if the text holds one.
func (r Result) Decode(out any) error {
	if r.IsError {
		if refused, ok := refusal.Parse(r.Text); ok {
			return refused
		}
		return errors.New(string(r.Text))
	}
	if out == nil {
		return nil
	}
	return json.Unmarshal(r.Text, out)
}

// Raw calls a tool and returns its reply undecoded. It returns an error only if the
// connection or the protocol fails; a tool's own error is in the [Result].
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
			return nil, fmt.Errorf("list the tools: %w", err)
		}
		names = append(names, tool.Name)
	}
	slices.Sort(names)
	return names, nil
}
