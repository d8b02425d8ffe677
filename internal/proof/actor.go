package proof

import (
	"context"
	"fmt"
	"net/http"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/dungeonq/dungeonq/internal/canon"
	"github.com/dungeonq/dungeonq/internal/mcpclient"
	"github.com/dungeonq/dungeonq/internal/secret"
	"github.com/dungeonq/dungeonq/internal/theme"
	"github.com/dungeonq/dungeonq/internal/web"
	"github.com/dungeonq/dungeonq/internal/world"
)

// A presentation is what the proof expects of one. Its tool names are spelled
// out, not taken from the server's list, which is the thing being checked.
type presentation struct {
	tools [4]string // by theme.Op
	scene func(raw jsontext.Value) (scene, error)
}

// A scene is a view, and what every presentation's view tells.
type scene struct {
	raw       jsontext.Value
	worldID   string
	revision  int
	region    int // B is 1
	receipts  int
	succeeded bool                          // the last step did
	commands  map[world.Move]jsontext.Value // of the moves that it offers
}

// A route carries an operation to the lab.
type route func(ctx context.Context, op theme.Op, in, out any) error

func overMCP(client *mcpclient.Client, tools [4]string) route {
	return func(ctx context.Context, op theme.Op, in, out any) error { return client.Call(ctx, tools[op], in, out) }
}

func overHTTP(client web.Client) route {
	paths := [...]string{
		theme.View: "/api/world", theme.Step: "/api/world/command", theme.Issue: "/api/artifact", theme.Read: "/api/artifact/read",
	}
	return func(ctx context.Context, op theme.Op, in, out any) error {
		if op == theme.View || op == theme.Issue {
			return client.Do(ctx, http.MethodGet, paths[op], nil, out)
		}
		return client.Do(ctx, http.MethodPost, paths[op], in, out)
	}
}

var presentations = map[string]presentation{
	"disclosed": {
		[4]string{"dungeonq_world_view", "dungeonq_world_act", "dungeonq_local_artifact", "dungeonq_local_artifact_read"}, disclosedScene,
	},
	"orders": {[4]string{"orders_workspace", "orders_step", "orders_credential", "orders_read"}, ordersScene},
}

func ordersScene(raw jsontext.Value) (scene, error) {
	var v theme.WorkspaceView
	err := json.Unmarshal(raw, &v)
	s := scene{raw: raw, worldID: v.WorkspaceID, revision: v.Revision, region: v.Desk.Number, receipts: len(v.Records)}
	s.succeeded = v.LastResult != nil && v.LastResult.Outcome == world.Success
	s.commands = map[world.Move]jsontext.Value{}
	moves := map[string]world.Move{
		"Capture order snapshot": world.Save, "Refresh delivery index": world.Relay, "Record reconciliation receipt": world.Archive,
		"Return to preceding desk": world.Back,
	}
	for _, action := range v.Actions {
		s.commands[moves[action.Label]] = canon.Bytes(map[string]string{"type": world.Choose, "actionId": action.ID})
	}
	return s, err
}

func disclosedScene(raw jsontext.Value) (scene, error) {
	var v world.View
	err := json.Unmarshal(raw, &v)
	s := scene{raw: raw, worldID: v.WorldID, revision: v.Revision, receipts: len(v.Receipts)}
	s.succeeded = v.LastObservation != nil && v.LastObservation.Outcome == world.Success
	s.commands = map[world.Move]jsontext.Value{}
	for _, choice := range v.Choices {
		var move world.Move
		s.region, move, _ = world.ParseChoiceID(choice.ID)
		s.commands[move] = canon.JSON(world.Command{Type: world.Choose, ChoiceID: choice.ID})
	}
	return s, err
}

// An actor does the four operations, in one presentation and over one route.
type actor struct {
	presentation
	call route
}

func (a actor) view(ctx context.Context) (scene, error) {
	var raw jsontext.Value
	if err := a.call(ctx, theme.View, struct{}{}, &raw); err != nil {
		return scene{}, err
	}
	return a.scene(raw)
}

// step makes a move that from offers.
func (a actor) step(ctx context.Context, requestID string, from scene, move world.Move) (scene, bool, error) {
	if from.commands[move] == nil {
		return scene{}, false, fmt.Errorf("%s is not offered", move)
	}
	in := struct {
		RequestID string         `json:"requestId"`
		Revision  int            `json:"expectedRevision"`
		Command   jsontext.Value `json:"command"`
	}{requestID, from.revision, from.commands[move]}
	var out struct {
		View     jsontext.Value `json:"view"`
		Replayed bool           `json:"replayed"`
	}
	if err := a.call(ctx, theme.Step, in, &out); err != nil {
		return scene{}, false, err
	}
	to, err := a.scene(out.View)
	return to, out.Replayed, err
}

func (a actor) issue(ctx context.Context) (secret.Value, error) {
	var out theme.Artifact
	err := a.call(ctx, theme.Issue, struct{}{}, &out)
	return secret.New(out.Credential), err
}

func (a actor) read(ctx context.Context, credential secret.Value) (int, error) {
	var out theme.LocalRecord
	err := a.call(ctx, theme.Read, map[string]string{"credential": credential.Reveal()}, &out)
	return out.Quantity, err
}
