package test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/dungeonq/dungeonq/internal/base/canon"
	"github.com/dungeonq/dungeonq/internal/base/testkit"
	"github.com/dungeonq/dungeonq/internal/edge"
)

const initialized = `{"jsonrpc":"2.0","method":"notifications/initialized"}`

func initialize(revision string) string {
	return rpc("initialize", `{"protocolVersion":"`+revision+`","capabilities":{},"clientInfo":{"name":"probe","version":"7"}}`)
}

func TestTransport(t *testing.T) {
	t.Parallel()
	testkit.Smoke(t)
	lab, view := defenseLab(t), toolCall(viewTool, "{}")

	t.Run("no token, discovery, then the token", func(t *testing.T) {
		none := lab.post(t, view, "Authorization", "").want(t, 401, `"error":"UNAUTHORIZED"`)
		if h := none.header; h.Get("WWW-Authenticate") != "" || h.Get("Content-Type") != "application/json" {
			t.Errorf("headers: %v", h)
		}
		for _, path := range []string{
			"oauth-protected-resource", "oauth-protected-resource/mcp", "oauth-authorization-server", "openid-configuration",
		} {
			lab.send(t, "GET", strings.TrimSuffix(lab.MCP.URL, "mcp")+".well-known/"+path, "", "Authorization", "").
				want(t, 404, `"error":"NOT_FOUND"`)
		}
		lab.post(t, view).want(t, 200, "structuredContent")
	})

	t.Run("accept", func(t *testing.T) {
		const plain, stream = "application/json", "text/event-stream"
		for accept, want := range map[string]string{"": plain, "*/*": plain, plain: plain, plain + ", " + stream: plain, stream: stream} {
			a := lab.post(t, view, "Accept", accept).want(t, 200)
			data, framed := strings.CutPrefix(a.body, "event: message\ndata: ")
			if a.header.Get("Content-Type") != want || framed != (want == stream) || framed && !strings.HasSuffix(data, "\n\n") {
				t.Errorf("Accept %q: %v %s", accept, a.header, a.body)
			}
			result := parsed[toolReply](t, data).Result
			if text := result.Content[0].Text; string(canon.Bytes(jsontext.Value(text))) != string(canon.Bytes(result.Structured)) {
				t.Errorf("the text is %s, the structure %s", text, result.Structured)
			}
		}
	})

	t.Run("handshake", func(t *testing.T) {
		for _, revision := range []string{"2025-03-26", "2025-06-18", "2025-11-25"} {
			lab.send(t, "POST", lab.MCP.URL+"/", initialize(revision)).want(t, 200, `"protocolVersion":"`+revision+`"`)
		}
		lab.post(t, initialize("1999-01-01")).want(t, 200, `"protocolVersion":"2025-11-25"`)
		lab.post(t, view, "MCP-Protocol-Version", "1999-01-01").want(t, 400)
		if a := lab.post(t, initialized).want(t, 202); a.body != "" {
			t.Errorf("a notification was answered with %s", a.body)
		}
		lab.post(t, toolCall("approve", "{}")).want(t, 200, `"code":-32602`)
		lab.post(t, "{").want(t, 400, `"code":-32700`)
		lab.post(t, view, "Content-Type", "text/plain").want(t, 400, `"error":"REQUEST_INVALID"`)
		for _, method := range []string{"GET", "DELETE", "PUT"} {
			if a := lab.send(t, method, lab.MCP.URL, "").want(t, 405, "METHOD_NOT_ALLOWED"); a.header.Get("Allow") != "POST" {
				t.Errorf("%s: %v", method, a.header)
			}
		}
	})

	t.Run("features that we lack are no server error", func(t *testing.T) {
		const meta = `"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}}`
		lab.post(t, rpc("subscriptions/listen", `{"notifications":{"toolsListChanged":true},`+meta+`}`),
			"MCP-Protocol-Version", "2026-07-28", "Mcp-Method", "subscriptions/listen").want(t, 404, `"code":-32601`, `"id":1`)
		lab.post(t, rpc("tools/call", `{"name":"`+viewTool+`","task":{"ttl":1000}}`)).want(t, 200, "structuredContent")
	})

	t.Run("guards of both transports", func(t *testing.T) {
		for url, body := range map[string]string{lab.MCP.URL: view, lab.Actor.URL + "api/world/command": stepOf("guards", 0, inspect)} {
			host := strings.Split(url, "/")[2]
			port, ok := strings.CutPrefix(host, "127.0.0.1:")
			if !ok || port == "0" {
				t.Fatalf("%s is not the bound address", url)
			}
			lab.send(t, "POST", url, body, "Host", "localhost:"+port).want(t, 200)
			lab.send(t, "POST", url, body, "Origin", "http://"+host).want(t, 200)
			for _, wrong := range []string{"", "Bearer", "Bearer " + strings.Repeat("A", 43), "Basic " + lab.MCP.Token} {
				lab.send(t, "POST", url, body, "Authorization", wrong).want(t, 401, "UNAUTHORIZED")
			}
			for _, name := range []string{"other.example", "localhost.other.example:" + port} {
				lab.send(t, "POST", url, body, "Host", name).want(t, 403, "HOST_REJECTED")
			}
			for _, origin := range []string{"http://other.example", "null", "http://127.0.0.1:1"} {
				lab.send(t, "POST", url, body, "Origin", origin).want(t, 403, "CROSS_SITE_REJECTED")
			}
			full := body + strings.Repeat(" ", edge.MaxBody-len(body))
			lab.send(t, "POST", url, full).want(t, 200)
			lab.send(t, "POST", url, full+" ").want(t, 413, "BODY_TOO_LARGE", "16384")
		}
	})

	t.Run("batches", func(t *testing.T) {
		batch := "[" + view + "," + initialized + "," + toolCall("approve", "{}") + "]"
		for _, revision := range []string{"", "2025-03-26"} {
			a := lab.post(t, batch, "MCP-Protocol-Version", revision).want(t, 200, "structuredContent", "-32602")
			if len(parsed[[]jsontext.Value](t, a.body)) != 2 {
				t.Errorf("want two replies: %s", a.body)
			}
		}
		lab.post(t, "["+initialized+"]").want(t, 202)
		lab.post(t, batch, "MCP-Protocol-Version", "2025-11-25").want(t, 400, `"code":-32600`, "2025-03-26")
		lab.post(t, "[]").want(t, 400, `"code":-32600`)
		lab.post(t, "["+strings.Repeat(view+",", 32)+view+"]").want(t, 400, `"code":-32600`, "32")
	})

	t.Run("a stale session across a restart", func(t *testing.T) {
		before, opened := lab.both(t, viewTool, "{}", 200, ""), onlyIncident(t, lab.owner())
		lab.restart()
		after := parsed[toolReply](t, lab.post(t, view, "Mcp-Session-Id", "stale").want(t, http.StatusOK).body).Result.Content[0].Text
		if now := onlyIncident(t, lab.owner()); after != before || now.ID != opened.ID || now.Calls != opened.Calls+1 {
			t.Errorf("before: %s %+v\nafter: %s %+v", before, opened, after, now)
		}
	})
}
