package lab

import (
	"context"

	"github.com/dungeonq/dungeonq/examples"
	"github.com/dungeonq/dungeonq/internal/assistant"
	"github.com/dungeonq/dungeonq/internal/auth"
	"github.com/dungeonq/dungeonq/internal/canon"
	"github.com/dungeonq/dungeonq/internal/decoy"
	"github.com/dungeonq/dungeonq/internal/incident"
	"github.com/dungeonq/dungeonq/internal/record"
	"github.com/dungeonq/dungeonq/internal/scenario"
	"github.com/dungeonq/dungeonq/internal/secret"
	"github.com/dungeonq/dungeonq/internal/server"
	"github.com/dungeonq/dungeonq/internal/store"
	"github.com/dungeonq/dungeonq/internal/target"
	"github.com/dungeonq/dungeonq/internal/target/asset"
)

// StartAssistant starts a lab with one open incident, on the scenario's target.
// With no scenario it takes the lab's own, or for a new lab the example.
func StartAssistant(ctx context.Context, c Common, given *scenario.Result) (*server.Server, server.Ready, error) {
	marker, err := c.Dir.Inspect()
	if err == nil && given == nil {
		pack := examples.Scenario
		if marker.Mode == "assistant" {
			pack = marker.Preset
		}
		given, err = scenario.Simulate(pack)
	}
	if err != nil {
		return nil, server.Ready{}, err
	}
	pack := given.Scenario
	plan := c.plan("assistant", pack)
	plan.Assistant = loopback(c.MCPPort, "--mcp-port")
	plan.Tenant = pack.Environment.TenantID
	plan.Rehearsal = canon.JSON(pack)
	plan.Targets = func(context.Context, *server.Server) ([]target.Target, error) {
		return asset.Targets(c.Dir.Path("assets.json"), given), nil
	}
	plan.Found = func(tx *store.Tx, s *server.Server) {
		auth.Enrol(tx, auth.Assistant, "lab", s.RehearsalToken())
		d := decoy.Plant(tx, "lab",
			decoy.Decoy{Name: pack.ScenarioID, Kind: decoy.Scenario, Guards: []string{pack.Target().ID}}, secret.Token(), nil)
		book := *s.Book
		book.Propose = func(*store.Tx, string, []string) []string { return nil } // asking for the response is the assistant's part
		book.Open(tx, incident.At(tx, d.ID), incident.Contact{Call: incident.Call{Call: record.Call{Source: "the scenario"}}})
	}
	s, err := server.Start(ctx, plan)
	if err != nil {
		return nil, server.Ready{}, err
	}
	ready := s.Ready(OwnerName, "/assistant")
	ready.MCP = server.Endpoint{Name: assistant.Name, URL: ready.Assistant.URL, Token: s.RehearsalToken().Reveal()}
	ready.Assistant = nil
	return s, ready, nil
}
