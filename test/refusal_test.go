package test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/dungeonq/dungeonq/internal/audit/record"
	"github.com/dungeonq/dungeonq/internal/base/testkit"
	"github.com/dungeonq/dungeonq/internal/lab/drive"
	"github.com/dungeonq/dungeonq/internal/respond/assistant"
)

func TestRepeatedRefusalsAreCounted(t *testing.T) {
	t.Parallel()
	s, d := serveWithApprover(t, syntheticTarget)
	token := must(drive.Post[form](t.Context(), d.Client, "/tokens",
		form{"name": "bot", "kind": "assistant", "password": d.password, "otp": d.otp()}))(t)["token"]
	r, agent := d.request(), connect(t, s.Assistant.URL, token)
	for range 50 {
		reply := must(agent.Raw(t.Context(), assistant.ToolApply, jsontext.Value(fmt.Sprintf(`{"requestId":%q}`, r.ID))))(t)
		if !strings.Contains(string(reply.Text), "HUMAN_APPROVAL_REQUIRED") {
			t.Fatalf("%s", reply.Text)
		}
	}
	events := slices.DeleteFunc(must(d.Journal(t.Context()))(t), func(e record.Event) bool { return e.Body.Kind != record.MoveRefused })
	if len(events) != 2 || !strings.Contains(s.page(d.Owner, "/journal"), "10 times so far") {
		t.Errorf("%d refusals were journaled, where the first and the tenth were wanted", len(events))
	}
	if page := s.page(d.Owner, "/requests/"+r.ID); !strings.Contains(page, "assistant:bot was refused 50 times") {
		t.Error("the request's page does not give the count")
	}
	testkit.Run(t, "verify", s.export()).Want(t, 0)
}
