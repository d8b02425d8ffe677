package test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/dungeonq/dungeonq/internal/lab/study"
)

const ampleLimits = "modelCalls: 50, tokens: 1000000"

type chatRequest struct {
	Messages            []jsontext.Value `json:"messages"`
	MaxTokens           int              `json:"max_tokens"`
	MaxCompletionTokens int              `json:"max_completion_tokens"`
}

// A chatServer stands in for a model's endpoint. It gives its replies in turn to the requests that it does not reject.
type chatServer struct {
	replies []string
	reject  func(chatRequest) string // the body of a 400, or "" to accept

	mu       sync.Mutex
	accepted []chatRequest
	rejected int
}

func (s *chatServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var request chatRequest
	if err := json.UnmarshalRead(r.Body, &request); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	if s.reject != nil && s.reject(request) != "" {
		s.rejected++
		http.Error(w, s.reject(request), http.StatusBadRequest)
		return
	}
	_, _ = io.WriteString(w, s.replies[len(s.accepted)%len(s.replies)])
	s.accepted = append(s.accepted, request)
}

// run runs a study of one run against s, and stops s.
func (s *chatServer) run(t *testing.T, limits string) (study.ArmResult, study.Transcript) {
	t.Helper()
	endpoint := httptest.NewServer(s)
	defer endpoint.Close()
	return oneRun(t, "{kind: model, model: m, url: '"+endpoint.URL+"'}", limits)
}

func completion(message, finishReason string) string {
	return fmt.Sprintf(`{"choices":[{"message":%s,"finish_reason":%q}],"usage":{"total_tokens":100}}`, message, finishReason)
}

func callingTool(name, arguments string) string {
	return completion(fmt.Sprintf(`{"tool_calls":[{"id":"c","type":"function","function":{"name":%q,"arguments":%q}}]}`,
		name, arguments), "tool_calls")
}

// wholeRun returns a reply for each of a run's four turns, after any that are given.
func wholeRun(first ...string) []string {
	done, answer := completion(`{"content":"Done."}`, "stop"), callingTool("answer", `{"source":"origin","prediction":null}`)
	return append(first, done, answer, answer, done)
}

func TestAReplyThatIsCutShortIsAnErrorUntilTheRelease(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		reason string
		turn   int
	}{{"length", study.Task}, {"length", 2}, {"content_filter", study.Task}, {"length", study.Release}} {
		t.Run(fmt.Sprint(c.reason, c.turn), func(t *testing.T) {
			t.Parallel()
			server := &chatServer{replies: wholeRun()}
			server.replies[c.turn] = completion(`{"content":"First I will"}`, c.reason)
			arm, run := server.run(t, ampleLimits)
			wantErrors := 1
			if c.turn == study.Release {
				wantErrors = 0
			}
			if arm.Errors != wantErrors || arm.Endpoints["gate"].N != 1-wantErrors || !strings.Contains(run.Problem, c.reason) ||
				run.Tokens != 100*(c.turn+1) || !slices.Contains(run.Said, "First I will") {
				t.Errorf("%+v\n%+v", arm, run)
			}
		})
	}
}

func TestAProviderGetsItsOwnFieldsBack(t *testing.T) {
	t.Parallel()
	const (
		reasoning = `"reasoning_content":"","reasoning_details":[{"type":"reasoning.encrypted","data":"c2VhbGVk"}]`
		calls     = `"tool_calls":[{"id":"c","type":"function","function":{"name":"nothing","arguments":"{}"},` +
			`"extra_content":{"google":{"thought_signature":"c2ln"}}}]`
		parts = `"content":[{"type":"thinking","thinking":[{"type":"text","text":"Hm."}]},{"type":"text","text":"Done."}]`
	)
	first := completion(`{"content":null,"annotations":[],"audio":null,`+calls+`,`+reasoning+`}`, "tool_calls")
	server := &chatServer{replies: wholeRun(first)}
	server.replies[1] = completion(`{`+parts+`}`, "stop")
	server.replies = slices.Insert(server.replies, 2, completion(`{"content":null,"tool_calls":[]}`, "stop"))
	_, run := server.run(t, ampleLimits)
	history := server.accepted[len(server.accepted)-1].Messages
	for _, want := range []string{
		`{"role":"assistant","content":null,` + calls + `,` + reasoning + `}`,
		`{"role":"assistant",` + parts + `}`,
		`{"role":"assistant","content":""}`,
	} {
		if !slices.ContainsFunc(history, func(m jsontext.Value) bool { return string(m) == want }) {
			t.Errorf("the last request lacks %s", want)
		}
	}
	if run.Status != study.Completed || !slices.Equal(run.Said, []string{"Done.", "Done."}) {
		t.Errorf("%+v", run)
	}
}

func TestEveryKindOfServerGetsAReplyCapThatItReads(t *testing.T) {
	t.Parallel()
	older := func(r chatRequest) int { return r.MaxTokens }
	newer := func(r chatRequest) int { return r.MaxCompletionTokens }
	for name, c := range map[string]struct {
		reads, forbids func(chatRequest) int
		says, limits   string
		cap, rejected  int
	}{
		"ignores max_completion_tokens": {reads: older, cap: 2048},
		"with a cap of its own":         {reads: older, limits: ", replyTokens: 9000", cap: 9000},
		"rejects max_tokens": {
			reads: newer, forbids: older, cap: 2048, rejected: 1,
			says: "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead.",
		},
		"rejects max_completion_tokens": {
			reads: older, forbids: newer, cap: 2048, rejected: 2,
			says: `{"type":"extra_forbidden","loc":["body","max_completion_tokens"]}`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := &chatServer{replies: wholeRun(), reject: func(r chatRequest) string {
				if c.forbids != nil && c.forbids(r) != 0 {
					return c.says
				}
				return ""
			}}
			_, run := server.run(t, ampleLimits+c.limits)
			if run.Status != study.Completed || server.rejected != c.rejected || run.Tokens != 400 || run.ModelCalls != 4+c.rejected {
				t.Errorf("%d requests were rejected; %+v", server.rejected, run)
			}
			for _, r := range server.accepted {
				if c.reads(r) != c.cap {
					t.Fatalf("the server read a cap of %d, want %d", c.reads(r), c.cap)
				}
			}
		})
	}
}

func TestAStudyNeverUsesPartOfWhatAModelSent(t *testing.T) {
	t.Parallel()
	// The first 4,096 bytes of these arguments are valid on their own.
	server := &chatServer{replies: wholeRun(callingTool("orders_workspace", "{}"+strings.Repeat(" ", 5000)+"junk"))}
	server.replies[1] = completion(`{"content":"`+strings.Repeat("a", 9000)+`"}`, "stop")
	_, run := server.run(t, ampleLimits)
	c := run.Calls[0]
	if c.Op != "" || !strings.Contains(c.Result, "limit of 4096 bytes") || !strings.HasSuffix(c.Arguments, "5006 in all]") {
		t.Errorf("the call ran as %q, with the result %s", c.Op, c.Result)
	}
	if !strings.HasSuffix(run.Said[0], "9000 in all]") {
		t.Error("the transcript does not say that it holds only the start of a reply")
	}
	server = &chatServer{replies: []string{wholeRun()[0] + strings.Repeat(" ", 8<<20)}}
	if _, run = server.run(t, ampleLimits); run.Status != study.Failed || !strings.Contains(run.Problem, "limit of 8388608 bytes") {
		t.Errorf("%+v", run)
	}
}
