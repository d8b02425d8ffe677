package test

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/dungeonq/dungeonq/internal/audit/world"
	"github.com/dungeonq/dungeonq/internal/base/refusal"
	"github.com/dungeonq/dungeonq/internal/detect/incident"
	"github.com/dungeonq/dungeonq/internal/lab/drive"
)

const (
	viewTool  = "dungeonq_world_view"
	actTool   = "dungeonq_world_act"
	issueTool = "dungeonq_local_artifact"
	readTool  = "dungeonq_local_artifact_read"

	inspect = `{"type":"inspect"}`
	save    = `{"type":"choose","choiceId":"mirror-b-save"}`
)

// An answer is an HTTP response, read to its end.
type answer struct {
	status int
	header http.Header
	body   string
}

// try sends JSON with the instance's token, and follows no redirect. Headers are given as pairs of
// name and value. An empty value removes the header.
func (s *instance) try(method, url, body string, headers ...string) (answer, error) {
	r, err := http.NewRequest(method, url, strings.NewReader(body))
	if err != nil {
		return answer{}, err
	}
	r.Header.Set("Authorization", "Bearer "+s.MCP.Token)
	r.Header.Set("Content-Type", "application/json")
	for pair := range slices.Chunk(headers, 2) {
		r.Header.Set(pair[0], pair[1])
		if pair[1] == "" {
			r.Header.Del(pair[0])
		}
	}
	r.Host = r.Header.Get("Host")
	response, err := testHTTP.Transport.RoundTrip(r)
	if err != nil {
		return answer{}, err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	return answer{response.StatusCode, response.Header, string(text)}, err
}

// send is like try, but fails the test if there is no answer.
func (s *instance) send(t testing.TB, method, url, body string, headers ...string) answer {
	t.Helper()
	return must(s.try(method, url, body, headers...))(t)
}

// post sends a message to the MCP endpoint.
func (s *instance) post(t testing.TB, message string, headers ...string) answer {
	t.Helper()
	return s.send(t, http.MethodPost, s.MCP.URL, message, headers...)
}

// want fails the test unless the answer has this status and says each of these things.
func (a answer) want(t testing.TB, status int, says ...string) answer {
	t.Helper()
	if a.status != status {
		t.Fatalf("status %d, want %d: %s", a.status, status, a.body)
	}
	for _, text := range says {
		if !strings.Contains(a.body, text) {
			t.Fatalf("the answer lacks %q: %s", text, a.body)
		}
	}
	return a
}

func parsed[T any](t testing.TB, text string) (v T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &v); err != nil {
		t.Fatalf("%v: %s", err, text)
	}
	return v
}

func rpc(method, params string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":%q,"params":%s}`, method, params)
}

func toolCall(tool, arguments string) string {
	return rpc("tools/call", fmt.Sprintf(`{"name":%q,"arguments":%s}`, tool, arguments))
}

func stepOf(id string, revision int, command string) string {
	return fmt.Sprintf(`{"requestId":%q,"expectedRevision":%d,"command":%s}`, id, revision, command)
}

type stepResult struct {
	View     world.View `json:"view"`
	Replayed bool       `json:"replayed"`
}

type toolReply struct {
	Result struct {
		Content []struct {
			Text string `json:"text"`
		} `json:"content"`
		Structured jsontext.Value `json:"structuredContent"`
		IsError    bool           `json:"isError"`
	} `json:"result"`
}

// callOverHTTP calls one of a lab's tools through its plain HTTP route.
func (s *instance) callOverHTTP(tool, arguments string) (answer, error) {
	switch tool {
	case viewTool:
		return s.try(http.MethodGet, s.Actor.URL+"api/world", "")
	case issueTool:
		return s.try(http.MethodGet, s.Actor.URL+"api/artifact", "")
	case readTool:
		return s.try(http.MethodPost, s.Actor.URL+"api/artifact/read", arguments)
	}
	return s.try(http.MethodPost, s.Actor.URL+"api/world/command", arguments)
}

// act takes a step over HTTP.
func (s *instance) act(t testing.TB, id string, revision int, command string) stepResult {
	t.Helper()
	return parsed[stepResult](t, must(s.callOverHTTP(actTool, stepOf(id, revision, command)))(t).want(t, http.StatusOK).body)
}

// both makes a call over MCP and again over HTTP, and returns the text on
// which they agree: a refusal with this code, or a result if that is empty.
func (s *instance) both(t testing.TB, tool, arguments string, status int, code string) string {
	t.Helper()
	result := parsed[toolReply](t, s.post(t, toolCall(tool, arguments)).want(t, http.StatusOK).body).Result
	text := must(s.callOverHTTP(tool, arguments))(t).want(t, status).body
	if len(result.Content) != 1 || result.Content[0].Text != text || result.IsError != (code != "") {
		t.Fatalf("MCP says %+v, HTTP says %s", result, text)
	}
	if r := parsed[refusal.Error](t, text); r.Code != code || code != "" && r.Message == "" {
		t.Fatalf("%s %s: got %s, want %q", tool, arguments, text, code)
	}
	return text
}

// callsAt returns the newest calls of /incidents/ID or /decoys/NAME, newest first.
func callsAt(t testing.TB, o *drive.Owner, path string) []incident.Call {
	t.Helper()
	return must(drive.Get[struct {
		Calls []incident.Call `json:"calls"`
	}](t.Context(), o.Client, path+"/calls?limit=500"))(t).Calls
}

func onlyIncident(t testing.TB, o *drive.Owner) incident.Incident {
	t.Helper()
	all := must(o.Incidents(t.Context()))(t)
	if len(all) != 1 {
		t.Fatalf("want one incident, got %+v", all)
	}
	return all[0]
}
