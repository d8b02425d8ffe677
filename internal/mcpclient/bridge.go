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

	"github.com/dungeonq/dungeonq/internal/canon"
	"github.com/dungeonq/dungeonq/internal/secret"
	"github.com/dungeonq/dungeonq/internal/web"
)

const (
	maxMessage    = 8 << 20
	maxConcurrent = 32
	internalError = -32603
)

// Bridge carries a stdio client's messages to a stateless endpoint, until in
// ends. It passes them unchanged, so the endpoint sees the real client and
// revision, and a server that restarts costs at most the calls in flight.
func Bridge(ctx context.Context, o Options, in io.Reader, out io.Writer) error {
	b := &bridge{url: o.URL, client: o.client(), out: out}
	var calls sync.WaitGroup
	defer calls.Wait()
	slots := make(chan struct{}, maxConcurrent)
	lines := bufio.NewScanner(in)
	lines.Buffer(nil, maxMessage+len("\n"))
	for lines.Scan() {
		line := bytes.Clone(bytes.TrimSpace(lines.Bytes()))
		if len(line) == 0 {
			continue
		}
		slots <- struct{}{}
		calls.Go(func() {
			defer func() { <-slots }()
			b.carry(ctx, line)
		})
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("a message is over the limit of %d bytes and was not sent; make it smaller and connect again", maxMessage)
	}
	return lines.Err()
}

type bridge struct {
	url    string
	client *http.Client

	mu       sync.Mutex
	out      io.Writer
	revision string // as initialize settled it
}

// message is what the bridge reads of a request or a reply.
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

func (b *bridge) carry(ctx context.Context, line []byte) {
	var request, answer message
	_ = json.Unmarshal(line, &request) // the endpoint says what is wrong with it
	reply, err := b.post(ctx, request, line)
	if err == nil && len(reply) > 0 &&
		(reply.Compact() != nil || reply.Kind() != '[' && (json.Unmarshal(reply, &answer) != nil || answer.Version == "")) {
		err = fmt.Errorf("the server refused the request: %s", canon.Clip(string(reply), 300))
	}
	if err != nil {
		reply = nil
		if request.ID != nil {
			reply = fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%s,"error":{"code":%d,"message":%s}}`,
				request.ID, internalError, canon.JSON(err.Error()))
		}
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.revision = cmp.Or(answer.Result.Revision, b.revision)
	if len(reply) > 0 {
		fmt.Fprintf(b.out, "%s\n", reply)
	}
}

// post adds the headers that repeat the message over HTTP.
func (b *bridge) post(ctx context.Context, m message, line []byte) (jsontext.Value, error) {
	b.mu.Lock()
	revision := cmp.Or(m.Params.Meta.Revision, b.revision)
	b.mu.Unlock()
	header := http.Header{"Accept": {"application/json, text/event-stream"}, "User-Agent": {"mcp-stdio-bridge"}}
	for name, value := range map[string]string{"MCP-Protocol-Version": revision, "Mcp-Method": m.Method, "Mcp-Name": m.Params.Name} {
		if value != "" && !strings.ContainsFunc(value, func(r rune) bool { return r < ' ' || r > '~' }) {
			header.Set(name, value)
		}
	}
	r, err := web.Fetch(ctx, b.client,
		web.Request{Method: http.MethodPost, URL: secret.New(b.url), Header: header, Body: line, Limit: maxMessage})
	switch {
	case err != nil:
		return nil, err
	case r.BodyErr != nil:
		return nil, fmt.Errorf("the server answered HTTP %d, but %w", r.Status, r.BodyErr)
	case len(r.Body) == 0 && r.Status != http.StatusAccepted:
		return nil, fmt.Errorf("the server answered HTTP %d", r.Status)
	}
	return r.Body, nil
}
