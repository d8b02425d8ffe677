// Package simulate offers the scenario simulator to assistants, as a tool.
package simulate

import (
	"context"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/dungeonq/dungeonq/internal/base/schema"
	"github.com/dungeonq/dungeonq/internal/lab/scenario"
	"github.com/dungeonq/dungeonq/internal/respond/assistant"
)

// ToolName is the name of the tool.
const ToolName = "dungeonq_simulate"

// Input is the tool's arguments.
type Input struct {
	ScenarioPack jsontext.Value `json:"scenarioPack"`
}

// Tool returns the tool, for an [assistant.Extension].
func Tool() assistant.Tool {
	return assistant.NewTool(assistant.ToolInfo{
		Name:        ToolName,
		Description: "Analyse a synthetic scenario pack. It installs and changes nothing.",
		Input:       schema.Object(schema.Fields{"scenarioPack": scenario.Schema()}),
		ReadOnly:    true,
	}, run)
}

func run(_ context.Context, _ assistant.Session, arguments []byte) (scenario.Result, error) {
	// Duplicate names and invalid text are let through, because the pack's validator explains them better.
	var in Input
	err := json.Unmarshal(arguments, &in,
		json.RejectUnknownMembers(true), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	if err != nil || in.ScenarioPack == nil {
		return scenario.Result{}, assistant.ErrArguments
	}
	result, err := scenario.Simulate(in.ScenarioPack)
	if err != nil {
		return scenario.Result{}, err
	}
	return *result, nil
}
