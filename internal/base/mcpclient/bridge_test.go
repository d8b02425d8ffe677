package mcpclient

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/dungeonq/dungeonq/internal/base/secret"
)

func TestBridgeWritesOnlyJSONRPC(t *testing.T) {
	const (
		request      = `{"jsonrpc":"2.0", "id":7,"method":"ping"}`
		notification = `{"jsonrpc":"2.0","method":"notifications/initialized"}`
		failure      = `{"jsonrpc":"2.0","id":7,"error":{"code":-32603,"message":%q}}` + "\n"
	)
	for name, c := range map[string]struct {
		sent        string
		status      int
		reply, want string
	}{
		"an indented reply":      {request, 200, "{\n \"jsonrpc\": \"2.0\"\n}\n", `{"jsonrpc":"2.0"}` + "\n"},
		"a batch":                {"[" + request + "]", 200, "[ {} ]", "[{}]\n"},
		"a notification":         {notification, 202, "", ""},
		"a refused notification": {notification, 503, "busy", ""},
		"an error page":          {request, 502, "Bad Gateway", fmt.Sprintf(failure, "the server refused the request: Bad Gateway")},
		"a refusal":              {request, 403, `{"error":"NO"}`, fmt.Sprintf(failure, `the server refused the request: {"error":"NO"}`)},
		"an empty reply":         {request, 500, "", fmt.Sprintf(failure, "the server answered HTTP 500")},
	} {
		t.Run(name, func(t *testing.T) {
			options := serve(t, func(w http.ResponseWriter, r *http.Request) {
				if body, _ := io.ReadAll(r.Body); string(body) != c.sent {
					t.Errorf("the server received %q", body)
				}
				w.WriteHeader(c.status)
				fmt.Fprint(w, c.reply)
			})
			var out strings.Builder
			if err := Bridge(t.Context(), options, strings.NewReader("\n"+c.sent+"\r\n"), &out); err != nil || out.String() != c.want {
				t.Errorf("got %q and %v, want %q", out.String(), err, c.want)
			}
		})
	}
}

func TestBridgeRepeatsTheMessageInHeaders(t *testing.T) {
	headers := make(chan string, 1)
	options := serve(t, func(w http.ResponseWriter, r *http.Request) {
		headers <- r.Header.Get("MCP-Protocol-Version") + "|" + r.Header.Get("Mcp-Method") + "|" + r.Header.Get("Mcp-Name")
		fmt.Fprint(w, `{"jsonrpc":"2.0","id":1,"result":{"protocolVersion":"2025-06-18"}}`)
	})
	in, toBridge := io.Pipe()
	fromBridge, out := io.Pipe()
	done := make(chan error)
	go func() { done <- Bridge(t.Context(), options, in, out) }()
	replies := bufio.NewScanner(fromBridge)
	for _, c := range []struct{ sent, want string }{
		{`{"id":1,"method":"initialize"}`, "|initialize|"},
		{`{"id":1,"method":"tools/call","params":{"name":"view"}}`, "2025-06-18|tools/call|view"},
		{`{"id":1,"method":"tools/call","params":{"name":"two\nlines"}}`, "2025-06-18|tools/call|"},
		{`{"id":1,"method":"m","params":{"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28"}}}`, "2026-07-28|m|"},
	} {
		fmt.Fprintln(toBridge, c.sent)
		if replies.Scan(); len(headers) == 0 {
			t.Fatalf("%s did not reach the server: %s", c.sent, replies.Text())
		}
		if got := <-headers; got != c.want {
			t.Errorf("%s was sent with %q, want %q", c.sent, got, c.want)
		}
	}
	toBridge.Close()
	if err := <-done; err != nil {
		t.Error(err)
	}
}

func TestBridgeReportsARefusedTokenAndAnOversizedMessage(t *testing.T) {
	options := serve(t, http.NotFound)
	options.Token = secret.New("wrong")
	var out strings.Builder
	err := Bridge(t.Context(), options, strings.NewReader("{\"id\":1}\n"+strings.Repeat("x", maxMessageBytes+1)), &out)
	if !strings.Contains(out.String(), "refused the token") || err == nil || !strings.Contains(err.Error(), "over the limit") {
		t.Errorf("got %q and %v", out.String(), err)
	}
}
