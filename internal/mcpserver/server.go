// Package mcpserver is the one MCP transport: stateless Streamable HTTP, in
// every protocol revision. A reply is held back until its caller has had the
// chance to record the message, whether or not it reached a tool.
package mcpserver

import (
	"bytes"
	"context"
	"errors"
	"log/slog"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/dungeonq/dungeonq/internal/canon"
	"github.com/dungeonq/dungeonq/internal/record"
	"github.com/dungeonq/dungeonq/internal/schema"
	"github.com/dungeonq/dungeonq/internal/web"
)

// A Caller is one authenticated client, as the owner of the tools sees it.
type Caller interface {
	// Call runs a listed tool and returns a JSON object. A refusal becomes a
	// tool error, unless it is of the caller's token or of load.
	Call(ctx context.Context, m Message) ([]byte, error)
	// Other hears of a message that reached no tool, before it is answered.
	Other(ctx context.Context, m Message, outcome string) error
}

// A Message is what a client sent. None of it can be trusted.
type Message struct {
	Method    string
	Tool      string
	Arguments []byte // of the tool; the whole message if it calls none
	Client    string // the name and version that it gives itself, if any
}

// ToolsCall is the method that uses a tool.
const ToolsCall = string(mcp.MethodToolsCall)

// A Server offers one set of tools.
type Server struct {
	transport *server.StreamableHTTPServer
}

// New returns a server that gives this name, version and instructions.
func New(name, version, instructions string, tools []schema.Tool) *Server {
	core := server.NewMCPServer(name, version,
		server.WithToolCapabilities(false), server.WithInstructions(instructions),
		server.WithCacheHints(0, mcp.CacheScopePrivate)) // the tools depend on the token
	for _, t := range tools {
		core.AddTool(mcp.Tool{
			Name: t.Name, Description: t.Description, RawInputSchema: canon.Bytes(t.Input), RawOutputSchema: canon.Bytes(t.Output),
			Annotations: mcp.ToolAnnotation{ReadOnlyHint: &t.ReadOnly, DestructiveHint: new(false), IdempotentHint: new(true)},
		}, call)
	}
	return &Server{server.NewStreamableHTTPServer(core,
		server.WithStateLess(true), server.WithStreamableHTTPLogger(slog.New(slog.DiscardHandler)))}
}

// call hands every tool to the exchange's caller. The result is given both as
// structure and as text, since clients read one or the other.
func call(ctx context.Context, request mcp.CallToolRequest) (*mcp.CallToolResult, error) {
	x := ctx.Value(exchangeKey{}).(*exchange)
	m := Message{Method: ToolsCall, Tool: request.Params.Name, Arguments: request.Params.RawArguments}
	if len(m.Arguments) == 0 || string(m.Arguments) == "null" {
		m.Arguments = []byte("{}")
	}
	if meta := request.Params.Meta; meta != nil {
		var c clientInfo
		if json.Unmarshal(canon.JSON(meta.AdditionalFields[mcp.MetaKeyClientInfo]), &c) == nil {
			m.Client = c.String()
		}
	}
	x.called = true
	// Without sessions, any client could cancel another's call by naming its id.
	result, err := x.caller.Call(context.WithoutCancel(ctx), m)
	if err == nil {
		x.result = result
		return &mcp.CallToolResult{Content: []mcp.Content{mcp.NewTextContent("")}, RawStructuredContent: []byte("{}")}, nil
	}
	refusal := web.Public(err)
	if refusal.Class == record.Unauthenticated || refusal.Class == record.Busy || refusal.Class == record.Failed {
		x.failure = refusal
	}
	return mcp.NewToolResultError(string(canon.JSON(refusal))), nil
}

type clientInfo struct {
	Name    string `json:"name"`
	Version string `json:"version"`
}

func (c clientInfo) String() string {
	if c.Name == "" {
		return ""
	}
	return c.Name + "/" + c.Version
}

// fill puts the result into the two places that call left empty. The library
// would scan it again at each level of the reply, which costs more than the commit.
func (x *exchange) fill() {
	const text, structure = `"text":""`, `"structuredContent":{}`
	frame := x.Bytes()
	i := bytes.LastIndex(frame, []byte(text)) + len(text) - 2
	j := bytes.LastIndex(frame, []byte(structure)) + len(structure) - 2
	if i < len(text) || j < i {
		x.failure = errors.New("the library framed a result in an unknown way")
		return
	}
	reply, err := jsontext.AppendQuote(append(make([]byte, 0, len(frame)+len(x.result)*9/4), frame[:i]...), x.result)
	x.Buffer = *bytes.NewBuffer(append(append(append(reply, frame[i+2:j]...), x.result...), frame[j+2:]...))
	x.failure = err
}
