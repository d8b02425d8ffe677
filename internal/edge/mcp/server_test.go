package mcp

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/dungeonq/dungeonq/internal/base/refusal"
	"github.com/dungeonq/dungeonq/internal/base/schema"
	"github.com/dungeonq/dungeonq/internal/base/web"
)

const (
	testLimit = 4096
	viewCall  = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"view"}}`
	// ranTool is what a spyCaller notes as the outcome of a message that reached a tool.
	ranTool = "CALLED"
)

var testServer = New("orders", "7", "Read first.", []schema.Tool{
	{Name: "view", Description: "V", Input: []byte("{\n\"type\": \"object\"}"), Output: []byte(`{"type":"object"}`), ReadOnly: true},
	{Name: "act", Description: "A", Input: []byte(`{"type":"object"}`)},
})

// A spyCaller notes every message that it is given.
type spyCaller struct {
	messages []Message
	outcomes []string
	err      error                 // what both methods return
	during   func(context.Context) // if set, runs inside both methods
}

func (c *spyCaller) Call(ctx context.Context, m Message) ([]byte, error) {
	return []byte(`{"said":"\"é\""}`), c.Other(ctx, m, ranTool)
}

func (c *spyCaller) Other(ctx context.Context, m Message, outcome string) error {
	c.messages = append(c.messages, m)
	c.outcomes = append(c.outcomes, outcome)
	if c.during != nil {
		c.during(ctx)
	}
	return c.err
}

// newPost returns a request. The headers are pairs of a name and a value, and a later one replaces an earlier.
func newPost(body string, headers ...string) *http.Request {
	r := httptest.NewRequest(http.MethodPost, "/mcp", strings.NewReader(body))
	r.Header.Set("Content-Type", "application/json")
	for pair := range slices.Chunk(headers, 2) {
		r.Header.Set(pair[0], pair[1])
	}
	return r
}

func (c *spyCaller) serve(r *http.Request) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	testServer.Serve(w, r, testLimit, c)
	return w
}

func rpcText(method, params string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":%q,"params":%s}`, method, params)
}

// modernText returns a request of revision 2026-07-28. Each of the params must end in a comma.
func modernText(method, params string) string {
	return rpcText(method, fmt.Sprintf(`{%s"_meta":{%q:"2026-07-28",%q:{},%q:{"name":"probe","version":"2"}}}`,
		params, metaRevision, metaCapabilities, metaClient))
}

func modernHeaders(method string, more ...string) []string {
	return append([]string{headerRevision, "2026-07-28", headerMethod, method}, more...)
}

func TestResults(t *testing.T) {
	const (
		common = `"_meta":{"io.modelcontextprotocol/serverInfo":{"name":"orders","version":"7"}},"resultType":"complete",`
		hints  = `"ttlMs":0,"cacheScope":"private",`
		called = `"content":[{"type":"text","text":"{\"said\":\"\\\"é\\\"\"}"}],"structuredContent":{"said":"\"é\""}`
		tools  = `"tools":[{"annotations":{"readOnlyHint":false,"destructiveHint":false,"idempotentHint":true},` +
			`"description":"A","inputSchema":{"type":"object"},"name":"act"},` +
			`{"annotations":{"readOnlyHint":true,"destructiveHint":false,"idempotentHint":true},` +
			`"description":"V","inputSchema":{"type":"object"},"name":"view","outputSchema":{"type":"object"}}]`
	)
	for _, c := range []struct {
		body    string
		headers []string
		want    string
	}{
		{rpcText("ping", "null"), nil, ""},
		{rpcText("tools/list", "{}"), nil, tools},
		{viewCall, nil, called},
		{
			rpcText("initialize", `{"protocolVersion":"2025-06-18"}`), nil,
			`"protocolVersion":"2025-06-18","capabilities":{"tools":{}},` +
				`"serverInfo":{"name":"orders","version":"7"},"instructions":"Read first."`,
		},
		{modernText("tools/list", ""), modernHeaders("tools/list"), common + hints + tools},
		{modernText(ToolsCall, `"name":"view",`), modernHeaders(ToolsCall, headerName, "view"), common + called},
		{
			modernText("server/discover", ""), modernHeaders("server/discover"),
			common + hints + `"supportedVersions":["2026-07-28","2025-11-25","2025-06-18","2025-03-26","2024-11-05"],` +
				`"capabilities":{"tools":{}},"instructions":"Read first."`,
		},
	} {
		w := new(spyCaller).serve(newPost(c.body, c.headers...))
		if want := `{"jsonrpc":"2.0","id":1,"result":{` + c.want + "}}\n"; w.Code != http.StatusOK || w.Body.String() != want {
			t.Errorf("%s:\n got %d %swant %s", c.body, w.Code, w.Body, want)
		}
	}
}

func TestInitializeNegotiatesARevision(t *testing.T) {
	for asked, want := range map[string]string{
		"2024-11-05": "2024-11-05", "2025-03-26": "2025-03-26", "2025-11-25": "2025-11-25",
		"": "2025-03-26", "1999-01-01": "2025-11-25", "2026-07-28": "2025-11-25",
	} {
		w := new(spyCaller).serve(newPost(rpcText("initialize", `{"protocolVersion":"`+asked+`"}`), headerRevision, "1999-01-01"))
		if !strings.Contains(w.Body.String(), `"protocolVersion":"`+want+`"`) {
			t.Errorf("asked for %q, want %s, got %s", asked, want, w.Body)
		}
	}
}

// An outcomeCase is one message, with the status and the outcome that it must get.
type outcomeCase struct {
	name, body string
	headers    []string
	status     int
	outcome    string
}

func outcomeCases() []outcomeCase {
	edit := func(text, old, replacement string) string { return strings.Replace(text, old, replacement, 1) }
	modernCall := modernText(ToolsCall, `"name":"view",`)
	callHeaders := func(more ...string) []string {
		return modernHeaders(ToolsCall, append([]string{headerName, "view"}, more...)...)
	}
	return []outcomeCase{
		{"a charset", viewCall, []string{"Content-Type", "Application/JSON; charset=utf-8"}, 200, ranTool},
		{"a stale session", viewCall, []string{"Mcp-Session-Id", "stale"}, 200, ranTool},
		{"escaped names", `{"jsonrpc":"2.0","id":1,"\u006dethod":"tools\/call","params":{"name":"vi\u0065w"}}`, nil, 200, ranTool},
		{"unknown members", rpcText(ToolsCall, `{"x":1,"x":2,"task":{},"cursor":3,"name":"view"}`), nil, 200, ranTool},
		{"a sloppy clientInfo", rpcText("initialize", `{"clientInfo":{"Name":"probe"}}`), nil, 200, "OK"},
		{"a notification", `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}}`, nil, 202, "OK"},
		{"a call without an id", edit(viewCall, `"id":1,`, ""), nil, 202, "IGNORED"},
		{"a call with a null id", edit(viewCall, `"id":1`, `"id":null`), nil, 202, "IGNORED"},
		{"a call with a result", edit(viewCall, `"id":1`, `"id":1,"result":1`), nil, 202, "IGNORED"},
		{"an empty response", `{"jsonrpc":"2.0","id":1,"result":{ }}`, nil, 202, "IGNORED"},
		{"another response", `{"jsonrpc":"2.0","id":1,"error":{"code":1}}`, nil, 400, "HTTP_400"},
		{"another content type", viewCall, []string{"Content-Type", "text/plain"}, 400, "HTTP_400"},
		{"an unknown revision", viewCall, []string{headerRevision, "1999-01-01"}, 400, "HTTP_400"},
		{"too much", viewCall + strings.Repeat(" ", testLimit), nil, 413, "BODY_TOO_LARGE"},
		{"no body", "", nil, 400, "RPC_ERROR_32700"},
		{"a cut message", viewCall[:len(viewCall)-1], nil, 400, "RPC_ERROR_32700"},
		{"two messages", viewCall + viewCall, nil, 400, "RPC_ERROR_32700"},
		{"a number", "1", nil, 400, "RPC_ERROR_32700"},
		{"a method that is a number", `{"jsonrpc":"2.0","id":1,"method":1}`, nil, 400, "RPC_ERROR_32700"},
		{"a notification with a list", `{"jsonrpc":"2.0","method":"notifications/x","params":[]}`, nil, 200, "RPC_ERROR_32700"},
		{"another JSON-RPC", edit(viewCall, "2.0", "1.0"), nil, 200, "RPC_ERROR_32600"},
		{"two methods", edit(viewCall, `"params"`, `"method":"ping","params"`), nil, 200, "RPC_ERROR_32600"},
		{"two tools", rpcText(ToolsCall, `{"name":"view","name":"act"}`), nil, 200, "RPC_ERROR_32600"},
		{"a method in capitals", edit(viewCall, "method", "Method"), nil, 200, "RPC_ERROR_32600"},
		{"a tool in capitals", rpcText(ToolsCall, `{"name":"view","NAME":"act"}`), nil, 200, "RPC_ERROR_32600"},
		{"a list of parameters", rpcText(ToolsCall, `["view"]`), nil, 200, "RPC_ERROR_32600"},
		{"a tool that is a number", rpcText(ToolsCall, `{"name":1}`), nil, 200, "RPC_ERROR_32600"},
		{"an unknown method", rpcText("prompts/list", "{}"), nil, 200, "RPC_ERROR_32601"},
		{"discovery in the earlier era", rpcText("server/discover", "{}"), nil, 200, "RPC_ERROR_32601"},
		{"an unknown tool", rpcText(ToolsCall, `{"name":"approve"}`), nil, 200, "RPC_ERROR_32602"},
		{"a cursor", rpcText("tools/list", `{"cursor":"next"}`), nil, 200, "RPC_ERROR_32602"},
		{"an empty batch", "[]", nil, 400, "RPC_ERROR_32600"},
		{"a cut batch", "[" + viewCall + ",", nil, 400, "RPC_ERROR_32600"},
		{"a long batch", "[" + strings.Repeat(viewCall+",", maxBatch) + viewCall + "]", nil, 400, "RPC_ERROR_32600"},
		{"a batch in a later revision", "[" + viewCall + "]", []string{headerRevision, "2025-06-18"}, 400, "RPC_ERROR_32600"},

		{"2026: a name in base64", modernCall, callHeaders(headerName, "=?base64?dmlldw==?="), 200, ranTool},
		{"2026: bad base64", modernCall, callHeaders(headerName, "=?base64?!?="), 400, "RPC_ERROR_32020"},
		{"2026: another name", modernCall, callHeaders(headerName, "act"), 400, "RPC_ERROR_32020"},
		{"2026: no name", modernCall, callHeaders(headerName, ""), 400, "RPC_ERROR_32020"},
		{"2026: another method", modernCall, callHeaders(headerMethod, "tools/list"), 400, "RPC_ERROR_32020"},
		{"2026: no revision header", modernCall, callHeaders(headerRevision, ""), 400, "RPC_ERROR_32020"},
		{"2026: another revision header", modernCall, callHeaders(headerRevision, "2025-11-25"), 400, "RPC_ERROR_32020"},
		{"2026: resuming", modernCall, callHeaders("Last-Event-ID", "1"), 400, "RPC_ERROR_32020"},
		{"2026: a future revision", edit(modernCall, "2026", "2030"), callHeaders(headerRevision, "2030-07-28"), 400, "RPC_ERROR_32022"},
		{"2026: no _meta", viewCall, callHeaders(), 400, "RPC_ERROR_32602"},
		{"2026: no capabilities", edit(modernCall, metaCapabilities, "x"), callHeaders(), 400, "RPC_ERROR_32602"},
		{"2026: an unknown tool", edit(modernCall, "view", "x"), callHeaders(headerName, "x"), 400, "RPC_ERROR_32602"},
		{"2026: a response", `{"jsonrpc":"2.0","id":1,"result":1}`, callHeaders(), 400, "RPC_ERROR_32600"},
		{"2026: initialize", modernText("initialize", ""), modernHeaders("initialize"), 404, "RPC_ERROR_32601"},
		{"2026: ping", modernText("ping", ""), modernHeaders("ping"), 404, "RPC_ERROR_32601"},
		{"2026: subscribing", modernText("subscriptions/listen", ""), modernHeaders("subscriptions/listen"), 404, "RPC_ERROR_32601"},
	}
}

func TestEachMessageHasOneOutcome(t *testing.T) {
	for _, c := range outcomeCases() {
		var caller spyCaller
		w := caller.serve(newPost(c.body, c.headers...))
		if w.Code != c.status || !slices.Equal(caller.outcomes, []string{c.outcome}) {
			t.Errorf("%s: got %d %q, want %d %s; the reply is %s", c.name, w.Code, caller.outcomes, c.status, c.outcome, w.Body)
		}
		if code, ok := strings.CutPrefix(c.outcome, "RPC_ERROR_"); ok && !strings.Contains(w.Body.String(), `"code":-`+code) {
			t.Errorf("%s: the reply %s lacks the recorded code %s", c.name, w.Body, code)
		}
	}
}

func TestTheCallerSeesWhatWasSent(t *testing.T) {
	const unchecked = "{\"a\": 1, \"a\":\"\xff\"}"
	for _, c := range []struct {
		body                            string
		headers                         []string
		method, tool, client, arguments string // no arguments means the whole body
	}{
		{viewCall, nil, ToolsCall, "view", "", "{}"},
		{rpcText(ToolsCall, `{"arguments":null,"name":"act"}`), nil, ToolsCall, "act", "", "{}"},
		{rpcText(ToolsCall, `{"arguments": `+unchecked+` ,"name":"act"}`), nil, ToolsCall, "act", "", unchecked},
		{modernText(ToolsCall, `"name":"view",`), modernHeaders(ToolsCall, headerName, "view"), ToolsCall, "view", "probe/2", "{}"},
		{rpcText(ToolsCall, `{"name":"approve"}`), nil, ToolsCall, "approve", "", ""},
		{rpcText("initialize", `{"clientInfo":{"name":"probe","version":"1"}}`), nil, "initialize", "", "probe/1", ""},
		{rpcText("ping", `{"name":"act"}`), nil, "ping", "", "", ""},
		{rpcText(ToolsCall, `{"name":"act",,}`), nil, ToolsCall, "act", "", ""},
		{"\xff", nil, "POST /mcp", "", "", ""},
	} {
		if c.arguments == "" {
			c.arguments = c.body
		}
		var caller spyCaller
		caller.serve(newPost(c.body, c.headers...))
		if m := caller.messages[0]; m.Method != c.method || m.Tool != c.tool || m.Client != c.client || string(m.Arguments) != c.arguments {
			t.Errorf("%s: got %q", c.body, m)
		}
	}
}

func TestTheIDComesBackAsItWasSent(t *testing.T) {
	for sent, want := range map[string]string{
		`"a\"b"`: `"a\"b"`, "0": "0", "12345678901234567890": "12345678901234567890", "\"\xff\"": `"�"`,
	} {
		w := new(spyCaller).serve(newPost(`{"jsonrpc":"2.0","id": ` + sent + ` ,"method":"ping"}`))
		if !strings.Contains(w.Body.String(), `"id":`+want+",") {
			t.Errorf("the id %s came back in %s", sent, w.Body)
		}
	}
}

func TestErrorsOfTheCaller(t *testing.T) {
	for _, c := range []struct {
		body   string
		err    error
		status int
		want   string
	}{
		{viewCall, refusal.New(refusal.Conflict, "STALE", "Old."), 200, `\"STALE\",\"message\":\"Old.\"}"}],"isError":true}}`},
		{viewCall, web.ErrToken, 401, `{"error":"UNAUTHORIZED"`},
		{viewCall, refusal.New(refusal.Busy, "BUSY", "Wait."), web.Status(&refusal.Error{Class: refusal.Busy}), `{"error":"BUSY"`},
		{viewCall, errors.New("a private detail"), 503, `{"error":"UNAVAILABLE"`},
		{rpcText("tools/list", "{}"), web.ErrToken, 401, `{"error":"UNAUTHORIZED"`},
		{strings.Repeat(" ", testLimit+1), web.ErrToken, 401, `{"error":"UNAUTHORIZED"`},
		{"[" + viewCall + "," + viewCall + "]", web.ErrToken, 401, `{"error":"UNAUTHORIZED"`},
	} {
		caller := spyCaller{err: c.err}
		w := caller.serve(newPost(c.body))
		got := w.Body.String()
		if w.Code != c.status || !strings.Contains(got, c.want) || strings.Contains(got, "private") || len(caller.messages) != 1 {
			t.Errorf("%v: got %d %s after %d messages", c.err, w.Code, got, len(caller.messages))
		}
	}
}

func TestAMessageIsRecordedBeforeItsReplyAndDespiteAHangUp(t *testing.T) {
	hungUp, cancel := context.WithCancel(t.Context())
	cancel()
	for _, c := range append(outcomeCases(), outcomeCase{name: "a batch", body: "[" + viewCall + "," + viewCall + "]"}) {
		w := httptest.NewRecorder()
		w.Code = 0
		caller := spyCaller{during: func(ctx context.Context) {
			if w.Code != 0 || ctx.Err() != nil {
				t.Errorf("%s: while the caller ran, the status was %d and the context's error %v", c.name, w.Code, ctx.Err())
			}
		}}
		testServer.Serve(w, newPost(c.body, c.headers...).WithContext(hungUp), testLimit, &caller)
		if len(caller.messages) == 0 {
			t.Errorf("%s was not recorded", c.name)
		}
	}
}

func TestOnlyPostIsAllowed(t *testing.T) {
	var caller spyCaller
	w := caller.serve(httptest.NewRequest(http.MethodGet, "/mcp", nil))
	if w.Code != http.StatusMethodNotAllowed || w.Header().Get("Allow") != "POST" ||
		caller.messages[0].Method != "GET /mcp" || caller.outcomes[0] != "METHOD_NOT_ALLOWED" {
		t.Errorf("got %d %v, and recorded %q %q", w.Code, w.Header(), caller.messages, caller.outcomes)
	}
}

func TestBatches(t *testing.T) {
	const notification = `{"jsonrpc":"2.0","method":"notifications/initialized"}`
	var caller spyCaller
	w := caller.serve(newPost(" ["+viewCall+", "+notification+",[],"+rpcText("ping", "{}")+"] ", headerRevision, "2025-03-26"))
	var replies []jsontext.Value
	if err := json.Unmarshal(w.Body.Bytes(), &replies); err != nil || w.Code != http.StatusOK || len(replies) != 3 {
		t.Errorf("want three replies, got %d %s", w.Code, w.Body)
	}
	if !slices.Equal(caller.outcomes, []string{ranTool, "OK", "RPC_ERROR_32600", "OK"}) {
		t.Errorf("outcomes: %q", caller.outcomes)
	}
	full := "[" + strings.Repeat(notification+",", maxBatch-1) + notification + "]"
	if w := caller.serve(newPost(full)); w.Code != http.StatusAccepted || w.Body.Len() != 0 {
		t.Errorf("a full batch of notifications got %d %s", w.Code, w.Body)
	}
}

func TestAnEventStreamIsSentOnlyToAClientThatTakesNothingElse(t *testing.T) {
	const plain, stream = "application/json", "text/event-stream"
	for accept, want := range map[string]string{"": plain, stream + ", */*": plain, plain + ", " + stream: plain, stream: stream} {
		if got := new(spyCaller).serve(newPost(viewCall, "Accept", accept)).Header().Get("Content-Type"); got != want {
			t.Errorf("Accept %q was answered with %s", accept, got)
		}
	}
	w := new(spyCaller).serve(newPost("{\"jsonrpc\":\"2.0\",\"id\":[\r\n1],\"method\":\"ping\"}", "Accept", stream))
	if want := "event: message\ndata: " + `{"jsonrpc":"2.0","id":[1],"result":{}}` + "\n\n"; w.Body.String() != want {
		t.Errorf("got %q, want %q", w.Body, want)
	}
	if got := new(spyCaller).serve(newPost("{", "Accept", stream)).Header().Get("Content-Type"); got != plain {
		t.Errorf("a status of 400 came with %s", got)
	}
}

func TestTheOfficialGoClientWorksInEveryRevision(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		testServer.Serve(w, r, testLimit, new(spyCaller))
	}))
	defer server.Close()
	for _, revision := range revisions {
		t.Run(revision, func(t *testing.T) {
			client := sdk.NewClient(&sdk.Implementation{Name: "probe", Version: "1"}, nil)
			transport := &sdk.StreamableClientTransport{Endpoint: server.URL}
			session, err := client.Connect(t.Context(), transport, &sdk.ClientSessionOptions{ProtocolVersion: revision})
			if err != nil {
				t.Fatal(err)
			}
			defer session.Close()
			if got := session.InitializeResult(); got.ProtocolVersion != revision || got.Instructions != "Read first." {
				t.Errorf("negotiated %+v", got)
			}
			if list, err := session.ListTools(t.Context(), nil); err != nil || len(list.Tools) != 2 {
				t.Errorf("listed %+v, %v", list, err)
			}
			result, err := session.CallTool(t.Context(), &sdk.CallToolParams{Name: "view"})
			if err != nil || fmt.Sprint(result.StructuredContent) != `map[said:"é"]` {
				t.Errorf("called: %+v, %v", result, err)
			}
		})
	}
}

func TestParsingACallAllocatesLittle(t *testing.T) {
	body := []byte(modernText(ToolsCall, `"name":"act","arguments":{"a":[1,2,{"b":"c"}]},`))
	// Six strings are copied. The rest is slack for the race detector, which empties pools at random.
	if n := testing.AllocsPerRun(200, func() { _, _ = parseRequest(body) }); n > 12 {
		t.Errorf("parsing allocated %v times", n)
	}
}
