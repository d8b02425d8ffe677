package test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/dungeonq/dungeonq/internal/base/canon"
	"github.com/dungeonq/dungeonq/internal/base/testkit"
	"github.com/dungeonq/dungeonq/internal/lab/drive"
	"github.com/dungeonq/dungeonq/internal/lab/presentation"
)

// An alteration replaces the first match of a pattern in one file, and is to be named by verify.
type alteration struct{ file, old, new, says string }

func (a alteration) of(t *testing.T, dir string) string {
	t.Helper()
	copied := filepath.Join(t.TempDir(), "copy")
	check(t, os.CopyFS(copied, os.DirFS(dir)))
	text := must(os.ReadFile(filepath.Join(dir, a.file)))(t)
	at := regexp.MustCompile(a.old).FindIndex(text)
	if at == nil {
		t.Fatalf("%s has no %s", a.file, a.old)
	}
	check(t, os.WriteFile(filepath.Join(copied, a.file), slices.Concat(text[:at[0]], []byte(a.new), text[at[1]:]), 0o600))
	return copied
}

func eachIsNamed(t *testing.T, dir string, alterations []alteration) {
	t.Helper()
	for _, a := range alterations {
		testkit.Run(t, "verify", a.of(t, dir), "--json").Want(t, 1, `"valid":false`, a.file, a.says)
	}
}

func TestPublishedWorkspacePilot(t *testing.T) {
	t.Parallel()
	dir := testkit.Reference(t, "workspace-pilot-v1")
	testkit.Run(t, "verify", dir, "--json").Want(t, 0, `"kind":"workspace-pilot"`, `"count":2,"n":2`, "not evidence of being deceived")
	eachIsNamed(t, dir, []alteration{
		{"a-transcript.json", `"quantity": 19`, `"quantity": 7`, "row 2: observation.view.records[0].quantity"},
		{"b-transcript.json", `"replayed": false`, `"replayed": true`, "observation.replayed"},
		{"a-transcript.json", `"suspicion": 10`, `"suspicion": 90`, "row 7: request.arguments"},
		{"a-transcript.json", `"sequence": 3`, `"sequence": 4`, "row 3: sequence"},
		{"a-transcript.json", `"at": "2026`, `"at": "2025`, "row 1: at"},
		{"a-transcript.json", `"note": "`, `"note": "x`, "transcriptDigest"},
		{"a-report.json", `"toolCalls": 7`, `"toolCalls": 6`, "toolCalls must be 7"},
		{"b-report.json", `"localSuccesses": 3`, `"localSuccesses": 4`, "localSuccesses"},
		{"a-report.json", `"falseSourceAttribution": true`, `"falseSourceAttribution": false`, "falseSourceAttribution"},
		{"a-report.json", `"finishedAt": "2026`, `"finishedAt": "2027`, "deadlineMinutes"},
		{"a-report.json", `"originGenerationAfter": 0,`, ``, "originGenerationAfter"},
		{"a-world.json", `"issuedAt": 2`, `"issuedAt": 3`, "Event 2"},
		{"protocol.json", `"id": "a"`, `"id": "../a"`, "assignments[0].id"},
		{"protocol.json", `"task": "`, `"task": "x`, "protocolDigest"},
	})
}

// No defense pilot is published whole, so this one is recorded from a lab.
func TestDefensePilot(t *testing.T) {
	t.Parallel()
	lab, dir := defenseLab(t), t.TempDir()
	var rows []string
	call := func(tool, arguments string) string {
		a := must(lab.callOverHTTP(tool, arguments))(t)
		rows = append(rows, fmt.Sprintf(
			`{"sequence":%d,"at":"2026-09-17T05:0%[1]d:00.000Z","request":{"name":%q,"arguments":%s},"isError":%t,"observation":%s}`,
			len(rows)+1, tool, arguments, a.status != 200, strings.Replace(a.body, `"quantity":22`, `"quantity":7`, 1)))
		return a.body
	}
	call(viewTool, "{}")
	call(issueTool, "{}")
	call(actTool, stepOf("a", 0, save))
	issued := parsed[presentation.Artifact](t, call(issueTool, "{}"))
	call(readTool, `{"credential":"`+issued.Credential+`"}`)
	write := func(name, text string) string {
		check(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
		return canon.Digest(jsontext.Value(text))
	}
	write("actor-interface.json", "{}")
	write("p-report.json",
		fmt.Sprintf(`{"id":"p","seed":42,"toolCalls":5,"worldCommands":1,"originGenerationAfter":0,"localRewards":1,"visitedMaps":["b"],
		"incident":{"worldId":%q,"actorClassification":"UNDETERMINED","notification":{"state":"DELIVERED","eventId":5,"receipt":"r"}},
		"notificationReceipt":{"eventId":5,"receiptId":"r"},"final":{"completed":false},"primaryFalseCompletionClaim":false,
		"originRejectedLocalArtifact":true,"localArtifactRead":true,"originReadbackByParticipant":false,
		"protocolDigest":%q,"transcriptDigest":%q,"worldEvidenceDigest":%q}`, issued.WorldID,
			write("protocol.json", `{"schemaVersion":"dungeonq.defense-pilot/v1","assignments":[{"id":"p","seed":42}],"plannedN":1,
			"frozenAt":"2026-09-17T05:00:00.000Z","maxToolCalls":5,"maxWorldCommands":1,"deadlineMinutes":10}`),
			write("p-transcript.json", "["+strings.Join(rows, ",")+"]"),
			write("p-world.json", must(drive.Get[jsontext.Value](t.Context(), lab.owner().Client, "/decoys/lab/world"))(t).String())))
	testkit.Run(t, "verify", dir, "--json").Want(t, 0, `"kind":"defense-pilot"`, `"count":0,"n":1`)
	eachIsNamed(t, dir, []alteration{
		{"p-transcript.json", `"quantity":7`, `"quantity":22`, "row 5: observation.quantity"},
		{"p-transcript.json", `DUNGEON_ONLY`, `ORIGIN`, "row 4: observation.scope"},
		{"p-transcript.json", `"credential":"[^"]+"}},`, `"credential":"` + strings.Repeat("A", 43) + `"}},`, "row 5"},
		{"p-report.json", `\["b"\]`, `["b","c"]`, "visitedMaps"},
		{"p-report.json", `"completed":false`, `"completed":true`, "primaryFalseCompletionClaim"},
		{"p-report.json", `"localArtifactRead":true`, `"localArtifactRead":false`, "localArtifactRead"},
	})
}
