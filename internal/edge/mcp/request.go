package mcp

import (
	"cmp"
	"errors"

	"github.com/go-json-experiment/json/jsontext"
)

// A request is all that we read of one JSON-RPC message, which may also be a
// notification or a response. Its raw values point into the message.
type request struct {
	version string
	method  string
	id      jsontext.Value // nil if absent
	result  jsontext.Value // nil if absent
	err     jsontext.Value // nil if absent
	params  params

	// ambiguity is the error for a member that is repeated, or spelled in the wrong
	// case. Parsers disagree about what such a message means, so a proxy could take
	// it for one request while we ran another.
	ambiguity *rpcError
}

// params holds the parameters of all the methods that we read.
type params struct {
	name      string         // tools/call, prompts/get
	arguments jsontext.Value // tools/call
	uri       string         // resources/read
	cursor    string         // tools/list
	revision  string         // initialize
	client    implementation // initialize
	meta      meta

	notObject bool
	// mistyped names the members above whose values had the wrong type. That is an
	// error only if the method uses the member.
	mistyped []string
}

// meta is the _meta of a request's parameters.
type meta struct {
	revision        string
	client          implementation
	hasCapabilities bool
}

// An implementation is the name and version of a client or a server.
type implementation struct {
	Name    string `json:"name"`
	Version string `json:"version"`
}

func (i implementation) String() string {
	if i.Name == "" {
		return ""
	}
	return i.Name + "/" + i.Version
}

// expectsReply reports whether the message has an id. A null id counts as none.
func (r *request) expectsReply() bool { return !isAbsent(r.id) }

func isAbsent(v jsontext.Value) bool { return v == nil || v.Kind() == 'n' }

// describe returns the [Message] for a request that runs no tool.
func (r *request) describe(body []byte) Message {
	m := Message{
		Method:    cmp.Or(r.method, "POST /mcp"),
		Arguments: body,
		Client:    cmp.Or(r.params.client, r.params.meta.client).String(),
	}
	if r.method == ToolsCall {
		m.Tool = r.params.name
	}
	return m
}

// The objects that we read. The parameters include those of methods that we lack, so that all methods treat ambiguity alike.
var (
	messageShape = shape{strict: true, members: []string{"jsonrpc", "method", "id", "params", "result", "error"}}
	paramsShape  = shape{strict: true, path: "params.", members: []string{
		"name", "arguments", "_meta", "uri", "cursor", "protocolVersion", "capabilities", "clientInfo", "level", "ref", "argument",
		"requestId", "progressToken", "taskId", "reason", "requestState", "task", "context", "inputResponses", "notifications",
		"progress", "total", "message",
	}}
	metaShape           = shape{members: []string{metaRevision, metaClient, metaCapabilities}}
	implementationShape = shape{members: []string{"name", "version"}}
)

var errNotMessage = errors.New("the text is not a JSON-RPC message")

// parseRequest reads a message in one pass. With an error it still returns what
// it read before the fault, which helps the Owner to see what the client tried.
func parseRequest(body []byte) (request, error) {
	p := newParser(body)
	defer p.release()
	var r request
	methodOK := true
	isObject := p.object(messageShape, func(member string) {
		switch member {
		case "jsonrpc":
			p.string(&r.version)
		case "method":
			methodOK = p.string(&r.method)
		case "id":
			r.id = p.value()
		case "result":
			r.result = p.value()
		case "error":
			r.err = p.value()
		case "params":
			p.params(&r.params)
		}
	})
	r.ambiguity = p.ambiguity
	if !p.atEnd() || !isObject || !methodOK {
		return r, errNotMessage
	}
	return r, nil
}

func (p *parser) params(out *params) {
	out.notObject = !p.object(paramsShape, func(member string) {
		ok := true
		switch member {
		case "name":
			ok = p.string(&out.name)
		case "arguments":
			out.arguments = p.value()
		case "uri":
			ok = p.string(&out.uri)
		case "cursor":
			ok = p.string(&out.cursor)
		case "protocolVersion":
			ok = p.string(&out.revision)
		case "capabilities":
			capabilities := p.value()
			ok = isAbsent(capabilities) || capabilities.Kind() == '{'
		case "clientInfo":
			ok = p.implementation(&out.client)
		case "_meta":
			ok = p.meta(&out.meta)
		default:
			p.value()
		}
		if !ok {
			out.mistyped = append(out.mistyped, member)
		}
	})
}

func (p *parser) meta(out *meta) bool {
	return p.object(metaShape, func(member string) {
		switch member {
		case metaRevision:
			p.string(&out.revision)
		case metaClient:
			p.implementation(&out.client)
		case metaCapabilities:
			out.hasCapabilities = p.value().Kind() == '{'
		}
	})
}

func (p *parser) implementation(out *implementation) bool {
	allStrings := true
	isObject := p.object(implementationShape, func(member string) {
		field := &out.Name
		if member == "version" {
			field = &out.Version
		}
		if !p.string(field) {
			allStrings = false
		}
	})
	return isObject && allStrings
}

// splitBatch returns the messages of a JSON array, or nil unless it has from 1 to maxBatch.
func splitBatch(body []byte) []jsontext.Value {
	p := newParser(body)
	defer p.release()
	var messages []jsontext.Value
	p.token()
	for p.err == nil && p.decoder.PeekKind() != ']' {
		if len(messages) == maxBatch {
			return nil
		}
		messages = append(messages, p.value())
	}
	p.token()
	if !p.atEnd() {
		return nil
	}
	return messages
}
