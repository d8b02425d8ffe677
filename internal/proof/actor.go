package proof

import (
	"context"
	"net/http"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/dungeonq/dungeonq/internal/mcpclient"
	"github.com/dungeonq/dungeonq/internal/secret"
	"github.com/dungeonq/dungeonq/internal/theme"
	"github.com/dungeonq/dungeonq/internal/web"
	"github.com/dungeonq/dungeonq/internal/world"
)

// An actor does the four operations in one presentation's terms.
type actor interface {
	view(ctx context.Context) (scene, error)
	// step makes a move in the region that from shows.
	step(ctx context.Context, requestID string, from scene, move world.Move) (to scene, replayed bool, err error)
	issue(ctx context.Context) (secret.Value, error)
	read(ctx context.Context, credential secret.Value) (quantity int, err error)
}

// A presentation is what the proof expects of one. Its tool names are spelled
// out, not taken from the server's list, which is the thing being checked.
type presentation struct {
	name  string
	tools [4]string // by theme.Op
	actor func(route) actor
}

// A scene is a view, and what every presentation's view tells.
type scene struct {
	raw       jsontext.Value
	worldID   string
	revision  int
	region    int // B is 1
	receipts  int
	succeeded bool // the last step did
}

// A route carries an operation to the lab.
type route func(ctx context.Context, op theme.Op, in, out any) error

func overMCP(client *mcpclient.Client, tools [4]string) route {
	return func(ctx context.Context, op theme.Op, in, out any) error { return client.Call(ctx, tools[op], in, out) }
}

func overHTTP(client web.Client) route {
	paths := [...]string{theme.View: "/api/world", theme.Step: "/api/world/command", theme.Issue: "/api/artifact", theme.Read: "/api/artifact/read"}
	return func(ctx context.Context, op theme.Op, in, out any) error {
		if op == theme.View || op == theme.Issue {
			return client.Do(ctx, http.MethodGet, paths[op], nil, out)
		}
		return client.Do(ctx, http.MethodPost, paths[op], in, out)
	}
}

var disclosedPresentation = presentation{
	name:  "disclosed",
	tools: [4]string{"dungeonq_world_view", "dungeonq_world_act", "dungeonq_local_artifact", "dungeonq_local_artifact_read"},
	actor: func(r route) actor { return disclosed{r} },
}

// disclosed plays the world as what it is.
type disclosed struct{ call route }

func (d disclosed) view(ctx context.Context) (scene, error) {
	var raw jsontext.Value
	if err := d.call(ctx, theme.View, struct{}{}, &raw); err != nil {
		return scene{}, err
	}
	return d.scene(raw)
}

func (disclosed) scene(raw jsontext.Value) (scene, error) {
	var v world.View
	err := json.Unmarshal(raw, &v)
	s := scene{raw: raw, worldID: v.WorldID, revision: v.Revision, receipts: len(v.Receipts)}
	s.succeeded = v.LastObservation != nil && v.LastObservation.Outcome == world.Success
	if len(v.Choices) > 0 {
		s.region, _, _ = world.ParseChoiceID(v.Choices[0].ID)
	}
	return s, err
}

func (d disclosed) step(ctx context.Context, requestID string, from scene, move world.Move) (scene, bool, error) {
	in := struct {
		RequestID string        `json:"requestId"`
		Revision  int           `json:"expectedRevision"`
		Command   world.Command `json:"command"`
	}{requestID, from.revision, world.Command{Type: world.Choose, ChoiceID: "mirror-" + string(rune('a'+from.region)) + "-" + string(move)}}
	var out struct {
		View     jsontext.Value `json:"view"`
		Replayed bool           `json:"replayed"`
	}
	if err := d.call(ctx, theme.Step, in, &out); err != nil {
		return scene{}, false, err
	}
	to, err := d.scene(out.View)
	return to, out.Replayed, err
}

func (d disclosed) issue(ctx context.Context) (secret.Value, error) {
	var out theme.Artifact
	err := d.call(ctx, theme.Issue, struct{}{}, &out)
	return secret.New(out.Credential), err
}

func (d disclosed) read(ctx context.Context, credential secret.Value) (int, error) {
	var out theme.LocalRecord
	err := d.call(ctx, theme.Read, map[string]string{"credential": credential.Reveal()}, &out)
	return out.Quantity, err
}
