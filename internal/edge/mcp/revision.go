package mcp

import (
	"encoding/base64"
	"net/http"
	"slices"
	"strings"
)

// The protocol has two eras. In the earlier one, a client agrees on a revision by
// calling initialize. From modernRevision on there is no handshake: each request
// states its revision in its _meta, and repeats parts of its body in headers.
const (
	modernRevision        = "2026-07-28"
	lastHandshakeRevision = "2025-11-25"
	// batchRevision is the only revision that has batches. It is also the one to
	// assume when a client names none.
	batchRevision = "2025-03-26"
)

// revisions lists the supported revisions, newest first.
var revisions = []string{modernRevision, lastHandshakeRevision, "2025-06-18", batchRevision, "2024-11-05"}

// The protocol's headers, in the form that net/http stores.
const (
	headerRevision    = "Mcp-Protocol-Version"
	headerMethod      = "Mcp-Method"
	headerName        = "Mcp-Name"
	headerLastEventID = "Last-Event-Id"
)

// The keys that we read in a request's _meta.
const (
	metaRevision     = "io.modelcontextprotocol/protocolVersion"
	metaClient       = "io.modelcontextprotocol/clientInfo"
	metaCapabilities = "io.modelcontextprotocol/clientCapabilities"
)

// isModern reports whether a revision, supported or not, belongs to the later era.
// Revisions are dates, so they sort as text.
func isModern(revision string) bool { return revision >= modernRevision }

// negotiate returns the revision with which to answer initialize.
func negotiate(requested string) string {
	if requested == "" {
		return batchRevision
	}
	if slices.Contains(revisions, requested) && !isModern(requested) {
		return requested
	}
	return lastHandshakeRevision
}

// checkModernRevision checks that a message of the later era states one supported
// revision, both in its header and in its _meta.
func checkModernRevision(header http.Header, r *request) *rpcError {
	inHeader, inBody := header.Get(headerRevision), r.params.meta.revision
	switch {
	case header.Get(headerLastEventID) != "":
		return errorf(codeHeaderMismatch,
			"Last-Event-ID is not supported in protocol version %s: streams are not resumable, re-issue the request with a new ID",
			modernRevision)
	case inHeader == "":
		return errorf(codeHeaderMismatch, "%s header is required for requests carrying %s", headerRevision, metaRevision)
	case inBody == "":
		return errorf(codeInvalidParams, "missing or invalid _meta field %s", metaRevision)
	case inHeader != inBody:
		return errorf(codeHeaderMismatch, "%s header %s does not match request %s %s", headerRevision, inHeader, metaRevision, inBody)
	case !slices.Contains(revisions, inBody):
		problem := errorf(codeUnsupportedRevision, "unsupported protocol version: %q (supported: %v)", inBody, revisions)
		problem.Data = &supportedRevisions{Supported: revisions, Requested: inBody}
		return problem
	}
	return nil
}

// checkModernRequest checks what the later era asks of a request but not of a
// notification. Gateways route and authorize by the headers, so a request whose
// body says something else must not run.
func checkModernRequest(header http.Header, r *request) *rpcError {
	if !r.params.meta.hasCapabilities {
		return errorf(codeInvalidParams, "missing or invalid _meta field %s", metaCapabilities)
	}
	if problem := checkHeader(headerMethod, header.Get(headerMethod), r.method); problem != nil {
		return problem
	}
	var subject string
	switch r.method {
	case ToolsCall, "prompts/get":
		subject = r.params.name
	case "resources/read":
		subject = r.params.uri
	default:
		return nil
	}
	name, ok := decodeHeader(header.Get(headerName))
	if !ok {
		return errorf(codeHeaderMismatch, "header mismatch: %s: invalid Base64 encoding", headerName)
	}
	return checkHeader(headerName, name, subject)
}

func checkHeader(name, inHeader, inBody string) *rpcError {
	if inHeader == "" {
		return errorf(codeHeaderMismatch, "header mismatch: %s: missing required header", name)
	}
	if inHeader != inBody {
		return errorf(codeHeaderMismatch, "header mismatch: %s: header value %q does not match body value %q", name, inHeader, inBody)
	}
	return nil
}

// decodeHeader undoes the form =?base64?...?=, in which a client sends a value that is not plain ASCII.
func decodeHeader(value string) (string, bool) {
	encoded, hasPrefix := strings.CutPrefix(value, "=?base64?")
	encoded, hasSuffix := strings.CutSuffix(encoded, "?=")
	if !hasPrefix || !hasSuffix {
		return value, true
	}
	decoded, err := base64.StdEncoding.DecodeString(encoded)
	return string(decoded), err == nil
}
