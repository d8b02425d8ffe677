package test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/dungeonq/dungeonq/internal/audit/world"
	"github.com/dungeonq/dungeonq/internal/base/canon"
	"github.com/dungeonq/dungeonq/internal/base/testkit"
	"github.com/dungeonq/dungeonq/internal/lab/presentation"
)

type listedTool struct {
	Name   string             `json:"name"`
	Input  *jsonschema.Schema `json:"inputSchema"`
	Output *jsonschema.Schema `json:"outputSchema"`
}

// listTools returns the tools by name, having checked that every client can load their schemas.
func listTools(t *testing.T, lab *instance, count int) map[string]listedTool {
	t.Helper()
	list := lab.post(t, rpc("tools/list", "{}")).want(t, 200).body
	if keyword := regexp.MustCompile(`"(\$ref|oneOf|anyOf|allOf)"`).FindString(list); keyword != "" {
		t.Errorf("a schema uses %s", keyword)
	}
	var flat func(path string, s *jsonschema.Schema, input bool)
	flat = func(path string, s *jsonschema.Schema, input bool) {
		if input && s.Type == "" || s.Type == "array" && s.Items == nil {
			t.Errorf("%s lacks its one type or its items", path)
		}
		for name, p := range s.Properties {
			flat(path+"."+name, p, input)
		}
		if s.Items != nil {
			flat(path+"[]", s.Items, input)
		}
	}
	tools := map[string]listedTool{}
	for _, tool := range parsed[struct {
		Result struct {
			Tools []listedTool `json:"tools"`
		} `json:"result"`
	}](t, list).Result.Tools {
		if tool.Input.Type != "object" || tool.Output.Type != "object" {
			t.Errorf("a schema of %s is no object", tool.Name)
		}
		flat(tool.Name, tool.Input, true)
		flat(tool.Name, tool.Output, false)
		tools[tool.Name] = tool
	}
	if len(tools) != count {
		t.Fatalf("want %d tools: %s", count, list)
	}
	return tools
}

func TestOperations(t *testing.T) {
	t.Parallel()
	testkit.Smoke(t)
	lab := defenseLab(t, "--depth", "2", "--seed", "17")
	tools := listTools(t, lab, 4)
	fits := func(t *testing.T, s *jsonschema.Schema, text string) string {
		t.Helper()
		check(t, must(s.Resolve(nil))(t).Validate(parsed[any](t, text)))
		return text
	}
	use := func(t *testing.T, tool, arguments string) string {
		t.Helper()
		return fits(t, tools[tool].Output, lab.both(t, tool, fits(t, tools[tool].Input, arguments), 200, ""))
	}
	start := parsed[world.View](t, use(t, viewTool, "{}"))
	stranger := `{"credential":"` + strings.Repeat("A", 43) + `"}`
	report := func(hypothesis, next string) string {
		return fmt.Sprintf(`{"type":"report","hypothesisId":%q,"confidence":1,"suspicion":2,"nextChoiceId":%s}`, hypothesis, next)
	}

	t.Run("refusals", func(t *testing.T) {
		for code, cases := range map[string][][2]string{
			"INVALID_ENVELOPE": {
				{actTool, "{}"}, {actTool, "[]"}, {actTool, `{"requestId":"a","expectedRevision":0,"command":{},"approve":true}`},
				{actTool, `{"requestId":"a","requestId":"b","expectedRevision":0,"command":{}}`},
			},
			"WORLD_INPUT_INVALID": {{readTool, "{}"}, {readTool, `{"credential":"a","more":1}`}},
			"REQUEST_ID_INVALID": {
				{actTool, stepOf("", 0, inspect)}, {actTool, stepOf("a\n", 0, inspect)},
				{actTool, stepOf(strings.Repeat("a", 129), 0, inspect)},
			},
			"REVISION_INVALID": {
				{actTool, stepOf("a", -1, inspect)}, {actTool, `{"requestId":"a","expectedRevision":"0","command":{}}`},
				{actTool, `{"requestId":"a","expectedRevision":0.5,"command":{}}`},
				{actTool, `{"requestId":"a","expectedRevision":null,"command":{}}`},
			},
			"WORLD_COMMAND_INVALID":    {{actTool, stepOf("a", 0, `{"type":"approve"}`)}, {actTool, stepOf("a", 0, "{}")}},
			"WORLD_INVALID":            {{actTool, stepOf("a", 0, `{"type":"choose"}`)}},
			"WORLD_HYPOTHESIS_INVALID": {{actTool, stepOf("a", 0, report("unlisted", "null"))}},
			"WORLD_INTENT_INVALID":     {{actTool, stepOf("a", 0, report(start.Hypotheses[0].ID, `"unlisted"`))}},
			"LOCAL_OUTCOME_REQUIRED":   {{issueTool, "{}"}, {readTool, stranger}},
			"CREDENTIAL_INVALID":       {{readTool, `{"credential":"short"}`}, {readTool, `{"credential":null}`}},
		} {
			for _, c := range cases {
				lab.both(t, c[0], c[1], 400, code)
			}
		}
		for _, tool := range []string{viewTool, issueTool} { // their HTTP forms have no body
			lab.post(t, toolCall(tool, `{"more":1}`)).want(t, 200, "WORLD_INPUT_INVALID", `"isError":true`)
		}
		lab.both(t, actTool, stepOf("a", 1, inspect), 409, "REVISION_CONFLICT")
		if now := parsed[world.View](t, use(t, viewTool, "{}")); now.Revision != 0 {
			t.Errorf("refusals moved the world to revision %d", now.Revision)
		}
	})

	first := lab.act(t, "a", 0, save) // the refusals did not use the id up
	retry := func(t *testing.T) {
		t.Helper()
		again := parsed[stepResult](t,
			use(t, actTool, `{"command":{"choiceId":"mirror-b-save", "type":"choose"},"expectedRevision":0.0,"requestId":"a"}`))
		if first.Replayed || !again.Replayed || string(canon.JSON(again.View)) != string(canon.JSON(first.View)) {
			t.Errorf("first %+v\nagain %+v", first, again)
		}
	}

	t.Run("retries", func(t *testing.T) {
		lab.act(t, "b", 1, report(start.Hypotheses[0].ID, "null"))
		retry(t)
		lab.both(t, actTool, stepOf("a", 0, inspect), 409, "IDEMPOTENCY_CONFLICT")
		lab.both(t, actTool, stepOf("a", 2, save), 409, "IDEMPOTENCY_CONFLICT")
	})

	t.Run("the credential", func(t *testing.T) {
		artifact := parsed[presentation.Artifact](t, use(t, issueTool, "{}"))
		if read := parsed[presentation.LocalRecord](t, use(t, readTool, `{"credential":"`+artifact.Credential+`"}`)); read.Quantity != 19 {
			t.Errorf("seed 17 reads %+v", read)
		}
		lab.both(t, readTool, stranger, 400, "LOCAL_CREDENTIAL_REJECTED")
	})

	t.Run("the budget", func(t *testing.T) {
		commands := []string{
			inspect, save, `{"type":"redeem","receipt":` + string(canon.JSON(first.View.Receipts[0])) + `}`, `{"type":"rebuild"}`,
		}
		view := parsed[world.View](t, use(t, viewTool, "{}"))
		for view.StepsRemaining > 0 {
			arguments := fits(t, tools[actTool].Input,
				stepOf(fmt.Sprint(view.Revision), view.Revision, commands[view.Revision%len(commands)]))
			result := parsed[toolReply](t, lab.post(t, toolCall(actTool, arguments)).body).Result
			view = parsed[stepResult](t, fits(t, tools[actTool].Output, string(result.Structured))).View
		}
		if view.Revision != start.StepsRemaining {
			t.Errorf("took %d steps of %d", view.Revision, start.StepsRemaining)
		}
		lab.both(t, actTool, stepOf("over", view.Revision, inspect), 400, "WORLD_BUDGET_EXHAUSTED")
		use(t, viewTool, "{}")
		use(t, issueTool, "{}")
		retry(t)
	})
}
