package mcpclient

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/sync/errgroup"

	"github.com/dungeonq/dungeonq/internal/base/canon"
	"github.com/dungeonq/dungeonq/internal/base/secret"
	"github.com/dungeonq/dungeonq/internal/base/text"
	"github.com/dungeonq/dungeonq/internal/base/web"
)

const (
	maxMessageBytes   = 8 << 20
	maxConcurrent     = 32
	codeInternalError = -32603 // of JSON-RPC
)

// Bridge lets a client that speaks only stdio use an HTTP endpoint. It posts each
// line of in as one message, and writes each reply to out as one line. It returns
// once in has ended and every message has been answered.
//
// Messages are forwarded unchanged, so the server sees the real client's name and
// protocol revision. The endpoint must work without sessions. In return, a server
// that restarts fails only the calls that were in progress.
func Bridge(ctx context.Context, o Options, in io.Reader, out io.Writer) error {
	b := &bridge{url: o.URL, client: o.httpClient(), out: out}
	var calls errgroup.Group
	calls.SetLimit(maxConcurrent)
	lines := bufio.NewScanner(in)
	lines.Buffer(nil, maxMessageBytes+len("\n"))
	for lines.Scan() {
		if line := bytes.Clone(bytes.TrimSpace(lines.Bytes())); len(line) > 0 {
			calls.Go(func() error { return b.forward(ctx, line) })
		}
	}
	writeErr := calls.Wait()
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("a message is over the limit of %d bytes and was not sent; make it smaller and connect again", maxMessageBytes)
	}
	if err := lines.Err(); err != nil {
		return fmt.Errorf("read the client's messages: %w", err)
	}
	return writeErr
}

type bridge struct {
	url    string
	client *http.Client

	mu       sync.Mutex
	out      io.Writer
	revision string // the protocol revision that the reply to initialize gave
}

// A message is the part of a request or a reply that the bridge reads.
type message struct {
	Version string         `json:"jsonrpc"`
	ID      jsontext.Value `json:"id"`
	Method  string         `json:"method"`
	Params  struct {
		Name string `json:"name"`
		Meta struct {
			Revision string `json:"io.modelcontextprotocol/protocolVersion"`
		} `json:"_meta"`
	} `json:"params"`
	Result struct {
		Revision string `json:"protocolVersion"`
	} `json:"result"`
}

// forward posts one message and writes its reply. If no reply comes, the client
// gets a JSON-RPC error, so that it does not wait for ever. The only error that
// forward returns is a failure to write.
func (b *bridge) forward(ctx context.Context, line []byte) error {
	var request message
	_ = json.Unmarshal(line, &request) // a malformed message is sent anyway, and the server says what is wrong with it
	reply, err := b.exchange(ctx, request, line)
	if err != nil && request.ID != nil {
		reply = fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%s,"error":{"code":%d,"message":%s}}`,
			request.ID, codeInternalError, canon.JSON(err.Error()))
	}
	if len(reply) == 0 {
		return nil
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if _, err := fmt.Fprintf(b.out, "%s\n", reply); err != nil {
		return fmt.Errorf("write a reply to the client: %w", err)
	}
	return nil
}

// exchange posts a message and returns its JSON-RPC reply on one line, or nothing if the server only accepted it.
func (b *bridge) exchange(ctx context.Context, request message, line []byte) (jsontext.Value, error) {
	r, err := web.Fetch(ctx, b.client, web.Request{
		Method: http.MethodPost, URL: secret.New(b.url), Header: b.headersFor(request), Body: line, Limit: maxMessageBytes,
	})
	switch {
	case err != nil:
		return nil, err
	case r.BodyErr != nil:
		return nil, fmt.Errorf("the server answered HTTP %d, but %w", r.Status, r.BodyErr)
	case len(r.Body) == 0 && r.Status == http.StatusAccepted:
		return nil, nil
	case len(r.Body) == 0:
		return nil, fmt.Errorf("the server answered HTTP %d", r.Status)
	}

	reply := jsontext.Value(r.Body)
	if err := reply.Compact(); err != nil {
		return nil, notJSONRPC(reply)
	}
	if reply.Kind() == '[' { // the replies to a batch
		return reply, nil
	}
	var parsed message
	if err := json.Unmarshal(reply, &parsed); err != nil || parsed.Version == "" {
		return nil, notJSONRPC(reply)
	}
	if parsed.Result.Revision != "" {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.revision = parsed.Result.Revision
	}
	return reply, nil
}

// notJSONRPC describes a reply such as a proxy's error page.
func notJSONRPC(reply []byte) error {
	return fmt.Errorf("the server refused the request: %s", text.Clip(string(reply), 300))
}

// headersFor returns the headers in which MCP over HTTP repeats parts of a message.
func (b *bridge) headersFor(m message) http.Header {
	b.mu.Lock()
	revision := cmp.Or(m.Params.Meta.Revision, b.revision)
	b.mu.Unlock()
	header := http.Header{"Accept": {"application/json, text/event-stream"}, "User-Agent": {"mcp-stdio-bridge"}}
	for name, value := range map[string]string{"MCP-Protocol-Version": revision, "Mcp-Method": m.Method, "Mcp-Name": m.Params.Name} {
		if value != "" && isPrintableASCII(value) {
			header.Set(name, value)
		}
	}
	return header
}

func isPrintableASCII(s string) bool {
	return !strings.ContainsFunc(s, func(r rune) bool { return r < ' ' || r > '~' })
}
