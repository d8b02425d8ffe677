package assistant

import (
	"context"
	"strings"

	"github.com/dungeonq/dungeonq/internal/audit/record"
	"github.com/dungeonq/dungeonq/internal/base/schema"
)

// A ToolInfo is what an assistant is told about a tool, apart from its result.
type ToolInfo struct {
	Name, Description string
	Input             *schema.Schema
	ReadOnly          bool
}

// A Tool is one operation that assistants can call. Make one with [NewTool].
type Tool struct {
	ToolInfo
	output func() *schema.Schema
	run    func(ctx context.Context, session Session, arguments []byte) (any, error)
}

// NewTool returns a tool that sends run's result inside a [Reply]. The arguments
// have not been checked against info.Input: run must do that, and return
// [ErrArguments] if they do not fit.
func NewTool[Result any](info ToolInfo, run func(ctx context.Context, session Session, arguments []byte) (Result, error)) Tool {
	return Tool{
		ToolInfo: info,
		output:   schema.Of[Reply[Result]],
		run: func(ctx context.Context, session Session, arguments []byte) (any, error) {
			return run(ctx, session, arguments)
		},
	}
}

// A Reply is what every tool returns. Its profile says whether the result is about real or synthetic targets.
type Reply[T any] struct {
	Profile record.Profile `json:"profile"`
	Result  T              `json:"result"`
}

// listing returns the tool as tools/list shows it.
func (t Tool) listing() schema.Tool {
	return schema.Tool{
		Name: t.Name, Description: t.Description, Input: schema.JSON(t.Input), Output: schema.JSON(t.output()), ReadOnly: t.ReadOnly,
	}
}

// fieldNames lists the tool's required arguments, for a message.
func (t Tool) fieldNames() string {
	if len(t.Input.Required) == 0 {
		return "none"
	}
	return strings.Join(t.Input.Required, ", ")
}
