package mcpclient

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/dungeonq/dungeonq/internal/canon"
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
	lines.Buffer(nil, maxMessage)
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
	if err == nil && len(reply) > 0 && (reply.Compact() != nil || reply.Kind() != '[' && (json.Unmarshal(reply, &answer) != nil || answer.Version == "")) {
		err = fmt.Errorf("the server refused the request: %s", canon.Clip(string(reply), 300))
	}
	if err != nil {
		reply = nil
		if request.ID != nil {
			reply = fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%s,"error":{"code":%d,"message":%s}}`, request.ID, internalError, canon.JSON(err.Error()))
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
	r, err := http.NewRequestWithContext(ctx, http.MethodPost, b.url, bytes.NewReader(line))
	if err != nil {
		return nil, err
	}
	b.mu.Lock()
	revision := cmp.Or(m.Params.Meta.Revision, b.revision)
	b.mu.Unlock()
	for name, value := range map[string]string{
		"Content-Type": "application/json", "Accept": "application/json, text/event-stream", "User-Agent": "mcp-stdio-bridge",
		"MCP-Protocol-Version": revision, "Mcp-Method": m.Method, "Mcp-Name": m.Params.Name,
	} {
		if value != "" && !strings.ContainsFunc(value, func(r rune) bool { return r < ' ' || r > '~' }) {
			r.Header.Set(name, value)
		}
	}
	response, err := b.client.Do(r)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(io.LimitReader(response.Body, maxMessage))
	if err == nil && len(reply) == 0 && response.StatusCode != http.StatusAccepted {
		err = fmt.Errorf("the server answered %s", response.Status)
	}
	return reply, err
}
