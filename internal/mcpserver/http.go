package mcpserver

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/dungeonq/dungeonq/internal/canon"
	"github.com/dungeonq/dungeonq/internal/record"
	"github.com/dungeonq/dungeonq/internal/web"
)

// maxBatch bounds the messages in one request of the only revision that has batches.
const (
	batchRevision = "2025-03-26"
	maxBatch      = 32
)

var errMethod = record.Refuse(record.NotAllowed, "METHOD_NOT_ALLOWED", "Send MCP messages with POST.")

// At reports whether path is the MCP endpoint. Clients add the slash, and do not follow a redirect.
func At(path string) bool { return path == "/mcp" || path == "/mcp/" }

// Serve answers one request from a caller that has been authenticated.
func (s *Server) Serve(w http.ResponseWriter, r *http.Request, limit int64, caller Caller) {
	body, err := web.Body(w, r, limit)
	if r.Method != http.MethodPost {
		w.Header().Set("Allow", http.MethodPost)
		err = errMethod
	}
	if err != nil {
		web.Refuse(w, cmp.Or(caller.Other(r.Context(), Message{Method: r.Method + " /mcp", Arguments: body}, record.Code(err)), err))
		return
	}
	var x *exchange
	if batch := split(r, body); batch != nil {
		x = s.batch(r, batch, caller)
	} else {
		x = s.exchange(r, body, caller)
	}
	accept := r.Header.Get("Accept")
	switch {
	case x.failure != nil:
		web.Refuse(w, x.failure)
	case x.Len() == 0:
		w.WriteHeader(x.status)
	case x.status == http.StatusOK && strings.Contains(accept, "text/event-stream") &&
		!strings.Contains(accept, "application/") && !strings.Contains(accept, "*/*"):
		w.Header().Set("Content-Type", "text/event-stream")
		w.Header().Set("Cache-Control", "no-store")
		fmt.Fprintf(w, "event: message\ndata: %s\n\n", bytes.TrimSpace(x.Bytes()))
	default:
		web.Send(w, x.status, x.Bytes())
	}
}

type exchangeKey struct{}

// An exchange is one message and its buffered reply.
type exchange struct {
	bytes.Buffer
	header  http.Header
	status  int
	caller  Caller
	called  bool
	result  []byte // of a tool that succeeded
	failure error  // replaces the reply
}

func (x *exchange) Header() http.Header    { return x.header }
func (x *exchange) WriteHeader(status int) { x.status = status }
func (*exchange) Flush()                   {}
func (*exchange) CanStream() bool          { return false }

func (s *Server) exchange(r *http.Request, body []byte, caller Caller) *exchange {
	x := &exchange{header: http.Header{}, status: http.StatusOK, caller: caller}
	r.Header.Del(server.HeaderKeySessionID) // there are no sessions, so one from before a restart means nothing
	// A client that hangs up is still recorded with the answer that it would have had.
	ctx := context.WithoutCancel(r.Context())
	s.transport.Handle(x, &server.HTTPRequest{
		Method: r.Method, URL: r.URL, Header: r.Header, Body: body, Context: context.WithValue(ctx, exchangeKey{}, x),
	})
	if x.called {
		if x.result != nil {
			x.fill()
		}
		return x
	}
	m, id := describe(body)
	switch {
	case isBatch(body):
		x.reject(http.StatusBadRequest, id, mcp.INVALID_REQUEST,
			fmt.Sprintf("Send one message, or under revision %s a batch of 1 to %d.", batchRevision, maxBatch))
	case m.Method == string(mcp.MethodSubscriptionsListen) && x.status == http.StatusInternalServerError: // as it cannot stream
		x.reject(http.StatusNotFound, id, mcp.METHOD_NOT_FOUND, "There is nothing to subscribe to.")
	case x.Len() > 0 && x.header.Get("Content-Type") != "application/json":
		text := strings.TrimSpace(x.String())
		x.Reset()
		x.Write(canon.JSON(record.Refuse(record.Invalid, "REQUEST_INVALID", "%s", text)))
	}
	x.failure = caller.Other(ctx, m, x.outcome(m))
	return x
}

// reject replaces the reply with an error of the protocol.
func (x *exchange) reject(status int, id any, code int, message string) {
	x.Reset()
	x.status = status
	x.Write(canon.JSON(mcp.NewJSONRPCError(mcp.NewRequestId(id), code, message, nil)))
}

// describe says what it can of a message that may be malformed.
func describe(body []byte) (_ Message, id any) {
	var m struct {
		ID     any    `json:"id"`
		Method string `json:"method"`
		Params struct {
			Name   string     `json:"name"`
			Client clientInfo `json:"clientInfo"`
			Meta   struct {
				Client clientInfo `json:"io.modelcontextprotocol/clientInfo"`
			} `json:"_meta"`
		} `json:"params"`
	}
	_ = json.Unmarshal(body, &m) // what it read before any fault still helps
	if m.Method != ToolsCall {
		m.Params.Name = ""
	}
	return Message{
		Method: cmp.Or(m.Method, "POST /mcp"), Tool: m.Params.Name, Arguments: body,
		Client: cmp.Or(m.Params.Client, m.Params.Meta.Client).String(),
	}, m.ID
}

func (x *exchange) outcome(m Message) string {
	var reply struct {
		Error struct {
			Code int `json:"code"`
		} `json:"error"`
	}
	if json.Unmarshal(x.Bytes(), &reply) == nil && reply.Error.Code != 0 {
		return fmt.Sprintf("RPC_ERROR_%d", -reply.Error.Code)
	}
	if x.status >= http.StatusBadRequest {
		return fmt.Sprintf("HTTP_%d", x.status)
	}
	if x.Len() == 0 && !strings.HasPrefix(m.Method, "notifications/") {
		return "IGNORED" // a request without an id, which is not run
	}
	return record.OK
}

func isBatch(body []byte) bool { return jsontext.Value(body).Kind() == '[' }

// split returns the messages of a batch, or nil for anything else.
func split(r *http.Request, body []byte) []jsontext.Value {
	var batch []jsontext.Value
	if !isBatch(body) || cmp.Or(r.Header.Get(mcp.HeaderProtocolVersion), batchRevision) != batchRevision ||
		json.Unmarshal(body, &batch) != nil || len(batch) == 0 || len(batch) > maxBatch {
		return nil
	}
	return batch
}

func (s *Server) batch(r *http.Request, messages []jsontext.Value, caller Caller) *exchange {
	var replies []jsontext.Value
	for _, message := range messages {
		x := s.exchange(r, message, caller)
		if x.failure != nil {
			return x
		}
		if x.Len() > 0 {
			replies = append(replies, x.Bytes())
		}
	}
	if replies == nil {
		return &exchange{status: http.StatusAccepted}
	}
	return &exchange{status: http.StatusOK, Buffer: *bytes.NewBuffer(canon.JSON(replies))}
}
