package mcp

import (
	"bytes"
	stdjson "encoding/json"
	"net/http"
	"testing"
	"unicode/utf8"

	"github.com/dungeonq/dungeonq/internal/base/testkit"
)

// FuzzServe checks that any request is recorded and gets a well-formed reply, and
// that a tool runs only if a second parser reads the message in the same way.
func FuzzServe(f *testing.F) {
	testkit.LimitMinimizing(f)
	for _, c := range outcomeCases() {
		header := newPost(c.body, c.headers...).Header
		f.Add(c.body, header.Get(headerRevision), header.Get(headerMethod), header.Get(headerName))
	}
	f.Add("["+viewCall+",null]", "", "", "")
	f.Fuzz(func(t *testing.T, body, revision, method, name string) {
		var caller spyCaller
		w := caller.serve(newPost(body, headerRevision, revision, headerMethod, method, headerName, name))
		reply := w.Body.Bytes()
		if w.Code >= http.StatusInternalServerError || (len(reply) == 0) != (w.Code == http.StatusAccepted) {
			t.Errorf("got %d %q", w.Code, reply)
		}
		if len(reply) > 0 && (!stdjson.Valid(reply) || !utf8.Valid(reply)) {
			t.Errorf("the reply is not JSON: %q", reply)
		}

		sent := []stdjson.RawMessage{[]byte(body)}
		if w.Code < http.StatusBadRequest && isArray([]byte(body)) {
			sent = nil
			if err := stdjson.Unmarshal([]byte(body), &sent); err != nil {
				t.Fatalf("a malformed batch was accepted: %v", err)
			}
		}
		if len(caller.messages) != len(sent) {
			t.Fatalf("%d messages were sent, and %d recorded", len(sent), len(caller.messages))
		}
		for i, m := range caller.messages {
			if caller.outcomes[i] == ranTool {
				checkCallWasSent(t, sent[i], m)
			}
		}
	})
}

func checkCallWasSent(t *testing.T, sent []byte, ran Message) {
	var want struct {
		Method string `json:"method"`
		Params struct {
			Name      string             `json:"name"`
			Arguments stdjson.RawMessage `json:"arguments"`
		} `json:"params"`
	}
	if err := stdjson.Unmarshal(sent, &want); err != nil {
		t.Fatalf("a tool ran for a malformed message: %v", err)
	}
	arguments := want.Params.Arguments
	if arguments == nil || string(arguments) == "null" {
		arguments = []byte("{}")
	}
	if want.Method != ToolsCall || want.Params.Name != ran.Tool || !bytes.Equal(arguments, ran.Arguments) {
		t.Errorf("%q ran as %q", sent, ran)
	}
}
