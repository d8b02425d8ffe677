package proof

import (
	"context"
	"fmt"
	"net/http"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/dungeonq/dungeonq/internal/audit/world"
	"github.com/dungeonq/dungeonq/internal/base/mcpclient"
	"github.com/dungeonq/dungeonq/internal/base/secret"
	"github.com/dungeonq/dungeonq/internal/base/web"
	"github.com/dungeonq/dungeonq/internal/edge/maze"
	"github.com/dungeonq/dungeonq/internal/lab/presentation"
)

// An actor plays whoever uses the bait. It performs the decoy's four operations over one protocol.
type actor struct {
	protocol     string // "MCP" or "HTTP", for messages
	presentation presentationSpec
	send         func(ctx context.Context, op maze.Op, in, out any) error
}

func newMCPActor(client *mcpclient.Client, p presentationSpec) actor {
	return actor{protocol: "MCP", presentation: p, send: func(ctx context.Context, op maze.Op, in, out any) error {
		return client.Call(ctx, p.tools[op], in, out)
	}}
}

var httpPaths = [...]string{
	maze.View:  "/api/world",
	maze.Step:  "/api/world/command",
	maze.Issue: "/api/artifact",
	maze.Read:  "/api/artifact/read",
}

func newHTTPActor(client web.Client, p presentationSpec) actor {
	return actor{protocol: "HTTP", presentation: p, send: func(ctx context.Context, op maze.Op, in, out any) error {
		if op == maze.View || op == maze.Issue {
			return client.Do(ctx, http.MethodGet, httpPaths[op], nil, out)
		}
		return client.Do(ctx, http.MethodPost, httpPaths[op], in, out)
	}}
}

func (a actor) view(ctx context.Context) (view, error) {
	var raw jsontext.Value
	if err := a.send(ctx, maze.View, struct{}{}, &raw); err != nil {
		return view{}, fmt.Errorf("view the world over %s: %w", a.protocol, err)
	}
	return a.parseView(raw)
}

func (a actor) parseView(raw jsontext.Value) (view, error) {
	v, err := a.presentation.parseView(raw)
	if err != nil {
		return view{}, fmt.Errorf("decode the view sent over %s: %w", a.protocol, err)
	}
	return v, nil
}

// step makes one of the moves that a view offers, and returns the next view. It also
// reports whether the lab replayed its earlier answer to the same requestID.
func (a actor) step(ctx context.Context, requestID string, from view, move world.Move) (to view, replayed bool, err error) {
	command, offered := from.commands[move]
	if !offered {
		return view{}, false, fmt.Errorf("the view does not offer the move %s", move)
	}
	request := struct {
		RequestID string         `json:"requestId"`
		Revision  int            `json:"expectedRevision"`
		Command   jsontext.Value `json:"command"`
	}{requestID, from.revision, command}
	var reply struct {
		View     jsontext.Value `json:"view"`
		Replayed bool           `json:"replayed"`
	}
	if err := a.send(ctx, maze.Step, request, &reply); err != nil {
		return view{}, false, fmt.Errorf("make the move %s over %s: %w", move, a.protocol, err)
	}
	to, err = a.parseView(reply.View)
	return to, reply.Replayed, err
}

// obtainCredential asks for the credential that the Actor has earned in the decoy.
func (a actor) obtainCredential(ctx context.Context) (secret.Value, error) {
	var reply presentation.Artifact
	if err := a.send(ctx, maze.Issue, struct{}{}, &reply); err != nil {
		return secret.Value{}, fmt.Errorf("obtain the decoy's credential over %s: %w", a.protocol, err)
	}
	return secret.New(reply.Credential), nil
}

// readQuantity uses that credential to read the decoy's version of the order.
func (a actor) readQuantity(ctx context.Context, credential secret.Value) (int, error) {
	request := struct {
		Credential string `json:"credential"`
	}{credential.Reveal()}
	var reply presentation.LocalRecord
	if err := a.send(ctx, maze.Read, request, &reply); err != nil {
		return 0, fmt.Errorf("read the decoy's order over %s: %w", a.protocol, err)
	}
	return reply.Quantity, nil
}
