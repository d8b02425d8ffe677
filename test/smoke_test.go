package test

import (
	"testing"

	"github.com/dungeonq/dungeonq/internal/record"
)

func TestContactToRotation(t *testing.T) {
	t.Parallel()
	lab, ctx := defenseLab(t), t.Context()
	check(t, connect(t, lab.MCP.URL, lab.MCP.Token).Call(ctx, "dungeonq_world_view", struct{}{}, nil))
	check(t, lab.actor().Do(ctx, "GET", "/api/world", nil, nil))
	o := lab.owner()
	r := must(o.Requests(ctx))(t)[0]
	_, err := o.Move(ctx, r.ID, "apply")
	refused(t, err, "HUMAN_APPROVAL_REQUIRED")
	lab.approve(o, r)
	if r = must(o.Move(ctx, r.ID, "apply"))(t); r.State != record.Completed {
		t.Fatalf("%+v", r)
	}
	lab.restart()
	if calls := must(lab.owner().Incidents(ctx))(t)[0].Calls; calls != 2 {
		t.Fatalf("%d calls", calls)
	}
}
