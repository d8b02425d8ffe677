package mcpclient

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/dungeonq/dungeonq/internal/base/refusal"
	"github.com/dungeonq/dungeonq/internal/base/secret"
	"github.com/dungeonq/dungeonq/internal/base/web"
)

// serve starts a server that wants the token "right", and returns the options that reach it.
func serve(t *testing.T, handler http.HandlerFunc) Options {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer right" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		handler(w, r)
	}))
	t.Cleanup(server.Close)
	return Options{URL: server.URL + "/mcp", Token: secret.New("right"), Name: "test"}
}

// echoServer has two tools, which return their arguments: echo as a result, and complain as an error.
func echoServer(t *testing.T) Options {
	server := mcp.NewServer(&mcp.Implementation{Name: "echo", Version: "1"}, nil)
	for _, name := range []string{"echo", "complain"} {
		server.AddTool(&mcp.Tool{Name: name, InputSchema: jsontext.Value(`{"type":"object"}`)},
			func(_ context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
				content := []mcp.Content{&mcp.TextContent{Text: string(r.Params.Arguments)}}
				return &mcp.CallToolResult{Content: content, IsError: name == "complain"}, nil
			})
	}
	options := &mcp.StreamableHTTPOptions{Stateless: true, JSONResponse: true}
	return serve(t, mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, options).ServeHTTP)
}

func TestCallsReturnResultsAndRefusals(t *testing.T) {
	ctx := t.Context()
	client, err := Connect(ctx, echoServer(t))
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()

	if names, err := client.ToolNames(ctx); err != nil || !slices.Equal(names, []string{"complain", "echo"}) {
		t.Errorf("tools: %q, %v", names, err)
	}
	var got struct{ N int }
	if err := client.Call(ctx, "echo", struct{ N int }{7}, &got); err != nil || got.N != 7 {
		t.Errorf("echo: %+v, %v", got, err)
	}
	if err := client.Call(ctx, "complain", refusal.New(refusal.Invalid, "NO", "No."), nil); refusal.Code(err) != "NO" {
		t.Errorf("a refusal came back as %v", err)
	}
	if err := client.Call(ctx, "complain", struct{ N int }{7}, nil); err == nil || err.Error() != `{"N":7}` {
		t.Errorf("a plain error came back as %v", err)
	}
	if _, err := client.Raw(ctx, "missing", []byte("{}")); err == nil {
		t.Error("a tool that does not exist was called without an error")
	}
}

func TestConnectExplainsAFailure(t *testing.T) {
	wrongToken := echoServer(t)
	wrongToken.Token = secret.New("wrong")
	if _, err := Connect(t.Context(), wrongToken); !errors.Is(err, web.ErrToken) {
		t.Errorf("with the wrong token: %v", err)
	}
	if _, err := Connect(t.Context(), serve(t, http.NotFound)); err == nil || !strings.Contains(err.Error(), "usually ends in /mcp") {
		t.Errorf("at the wrong path: %v", err)
	}
	unreachable := wrongToken
	unreachable.HTTP = &http.Client{Transport: web.Transport(func(*http.Request) (*http.Response, error) {
		return nil, io.ErrUnexpectedEOF
	})}
	if _, err := Connect(t.Context(), unreachable); err == nil || !strings.Contains(err.Error(), "that the server is running") {
		t.Errorf("with no server: %v", err)
	}
}

func TestSnippets(t *testing.T) {
	setup := Setup{Name: "orders-api", URL: "https://decoy.example/mcp", Token: secret.New("T"), Stdio: Entry{Command: "bridge"}}
	const remote = `"url":"https://decoy.example/mcp","headers":{"Authorization":"Bearer T"}}}}`
	want := map[string]string{
		"claude-code":    `{"mcpServers":{"orders-api":{"type":"http",` + remote,
		"claude-desktop": `{"mcpServers":{"orders-api":{"command":"bridge"}}}`,
		"cursor":         `{"mcpServers":{"orders-api":{` + remote,
		"vscode":         `{"servers":{"orders-api":{"type":"http",` + remote,
		"codex": "# In the environment: ORDERS_API_TOKEN=T\n[mcp_servers.orders-api]\n" +
			"url = \"https://decoy.example/mcp\"\nbearer_token_env_var = \"ORDERS_API_TOKEN\"\n",
	}
	var names []string
	for _, snippet := range setup.Snippets() {
		names = append(names, snippet.Client)
		got := jsontext.Value(snippet.Text)
		_ = got.Compact() // TOML stays as it is
		if string(got) != want[snippet.Client] {
			t.Errorf("%s: %s", snippet.Client, got)
		}
	}
	if !slices.Equal(names, Clients) {
		t.Errorf("there are snippets for %q, but Clients is %q", names, Clients)
	}
}
