package lab

import (
	"context"
	"fmt"

	"github.com/go-json-experiment/json"

	"github.com/dungeonq/dungeonq/internal/canon"
	"github.com/dungeonq/dungeonq/internal/decoy"
	"github.com/dungeonq/dungeonq/internal/record"
	"github.com/dungeonq/dungeonq/internal/secret"
	"github.com/dungeonq/dungeonq/internal/server"
	"github.com/dungeonq/dungeonq/internal/store"
	"github.com/dungeonq/dungeonq/internal/target"
	"github.com/dungeonq/dungeonq/internal/target/synthetic"
	"github.com/dungeonq/dungeonq/internal/theme"
	"github.com/dungeonq/dungeonq/internal/world"
)

// DecoyName is the defense lab's one decoy.
const DecoyName = "lab"

// ErrPresentation refuses one that no lab has.
var ErrPresentation = record.Refuse(record.Invalid, "PRESENTATION_INVALID", "--presentation must be disclosed or orders.")

// A Campaign is what a defense lab is made with. It reopens with no other.
type Campaign struct {
	Seed         int    `json:"seed"`
	Depth        int    `json:"depth"`
	Presentation string `json:"presentation"`
}

// DefaultCampaign is a new lab's, where nothing else is asked for.
var DefaultCampaign = Campaign{Seed: world.DefaultSeed, Depth: world.DefaultDepth, Presentation: "disclosed"}

// DefenseOptions leaves a setting nil to take the lab's own, or the default.
type DefenseOptions struct {
	Common
	ActorPort    int
	Seed, Depth  *int
	Presentation *string
}

// A Defense is a running defense lab.
type Defense struct {
	*server.Server
	Campaign Campaign
	Token    secret.Value // the Actor's; the same after a restart

	origin server.Origin
}

// OriginDir is where origin A keeps its store.
func OriginDir(dir server.Dir) string { return dir.Path("origin") }

// StartDefense starts a lab: one decoy, which guards origin A.
func StartDefense(ctx context.Context, o DefenseOptions) (*Defense, error) {
	c, m, err := o.campaign()
	if err != nil {
		return nil, err
	}
	lab := &Defense{Campaign: c}
	plan := o.plan("defense", c)
	plan.Decoy = loopback(o.MCPPort, "--mcp-port")
	plan.Actor = loopback(o.ActorPort, "--actor-port")
	shownAs := "lab/" + c.Presentation // which no theme can be called
	plan.Presentations = map[string]theme.Presentation{shownAs: presentations[c.Presentation]}
	plan.ActorPages = decoy.Page(c.Presentation)
	plan.Targets = func(ctx context.Context, s *server.Server) (_ []target.Target, err error) {
		lab.Token = s.Ring.Token("lab decoy", DecoyName)
		lab.origin, err = s.StartOrigin(ctx, OriginDir(s.Dir), synthetic.Name, 1)
		return []target.Target{lab.origin.Target}, err
	}
	plan.Truth = lab.truth
	plan.Found = func(tx *store.Tx, _ *server.Server) {
		decoy.Plant(tx, "lab",
			decoy.Decoy{Name: DecoyName, Kind: decoy.MCP, Theme: shownAs, Guards: []string{synthetic.Name}}, lab.Token, m)
	}
	lab.Server, err = server.Start(ctx, plan)
	return lab, err
}

var presentations = map[string]theme.Presentation{"disclosed": theme.Disclosed{}, "orders": theme.Orders()}

// campaign settles what the lab is made with, and refuses a change to one that exists.
func (o DefenseOptions) campaign() (Campaign, *world.Map, error) {
	marker, err := o.Dir.Inspect()
	if err != nil {
		return Campaign{}, nil, err
	}
	pinned := DefaultCampaign
	exists := marker.Mode == "defense" && json.Unmarshal(marker.Preset, &pinned) == nil
	c := Campaign{Seed: or(o.Seed, pinned.Seed), Depth: or(o.Depth, pinned.Depth), Presentation: or(o.Presentation, pinned.Presentation)}
	if presentations[c.Presentation] == nil {
		return c, nil, ErrPresentation
	}
	var hypotheses []world.Hypothesis
	if c.Presentation == "orders" {
		hypotheses = theme.Hypotheses
	}
	m, err := world.Campaign(c.Seed, c.Depth, hypotheses)
	if err == nil && exists && c != pinned {
		err = server.ErrMismatch.Saying("%s was made with --seed %d --depth %d --presentation %s; use those, or choose another --data-dir.",
			o.Dir, pinned.Seed, pinned.Depth, canon.Printable(pinned.Presentation))
	}
	return c, m, err
}

func or[T any](given *T, otherwise T) T {
	if given != nil {
		return *given
	}
	return otherwise
}

// Ready describes the lab.
func (lab *Defense) Ready() server.Ready {
	r := lab.Server.Ready(OwnerName, "/defense")
	r.MCP.Token = lab.Token.Reveal()
	r.Origin = &server.Endpoint{URL: lab.origin.URL, CAFile: r.Owner.CAFile}
	r.MCP.Name = presentations[lab.Campaign.Presentation].Service().Name
	return r
}

// truth asks A what it holds, as its current consumer would.
func (lab *Defense) truth(ctx context.Context) (string, error) {
	generation, err := lab.origin.Client.Generation(ctx)
	if err != nil {
		return "", err
	}
	key, err := lab.origin.Client.Acquire(ctx, generation)
	if err != nil {
		return "", err
	}
	order, err := lab.origin.Client.Order(ctx, key)
	return fmt.Sprintf("%s: quantity %d", order.OrderID, order.Quantity), err
}
