package server

import (
	"context"
	"net/http"
	"time"

	"github.com/dungeonq/dungeonq/internal/alert"
	"github.com/dungeonq/dungeonq/internal/config"
	"github.com/dungeonq/dungeonq/internal/incident"
	"github.com/dungeonq/dungeonq/internal/record"
	"github.com/dungeonq/dungeonq/internal/store"
	"github.com/dungeonq/dungeonq/internal/target"
	"github.com/dungeonq/dungeonq/internal/theme"
)

// A Plan is everything that differs between modes.
type Plan struct {
	Home
	Marker    Marker
	Profile   record.Profile
	OwnerName string
	Now       func() time.Time
	// Program is the binary to run as the Observer.
	Program string

	config.PerListener[config.Listener]
	Channels                []alert.Channel
	Themes                  []*theme.Theme
	Policy                  incident.Policy
	Heartbeat, RecheckEvery time.Duration
	// Targets is called once the key is open.
	Targets func(context.Context, *Server) ([]target.Target, error)

	// The rest is for labs.
	Actor         config.Listener
	ActorPages    http.Handler
	Presentations map[string]theme.Presentation // besides the themes
	Sink          alert.Sink
	Tenant        string // what assistants are told that the installation is called
	Rehearsal     []byte // the pack of the simulated assistant
	// Truth asks the origin what it really holds.
	Truth func(context.Context) (string, error)
	// Found runs in the transaction that makes a new installation.
	Found func(*store.Tx, *Server)
}

// Live is the plan of an operator's configuration. Every mistake in that is found here, before anything starts.
func Live(dir Dir, c *config.Config, program string) (p Plan, err error) {
	p = Plan{
		Marker: Marker{Mode: liveMode}, Profile: record.Live, OwnerName: "owner", Now: time.Now, Program: program,
		Policy: c.Policy(), Heartbeat: c.Heartbeat, RecheckEvery: c.RecheckEvery,
	}
	if p.Home, err = dir.Configured(c); err != nil {
		return p, err
	}
	if p.PerListener, err = c.Listeners(); err != nil {
		return p, err
	}
	if p.Channels, err = c.Channels(); err != nil {
		return p, err
	}
	if p.Themes, err = c.LoadThemes(); err != nil {
		return p, err
	}
	actual, madeUp, err := c.LoadTargets()
	p.Targets = func(ctx context.Context, s *Server) (targets []target.Target, _ error) {
		for _, t := range actual {
			// Unless they are keyed, the digests would let a secret in the configuration be guessed.
			keyed := func(digest string) string { return s.Ring.Token("configuration", digest).Hash() }
			t.ConfigDigest = keyed(t.ConfigDigest)
			for i, digest := range t.DigestsWithFewerRoutes {
				t.DigestsWithFewerRoutes[i] = keyed(digest)
			}
			targets = append(targets, t)
		}
		for _, t := range madeUp {
			origin, err := s.StartOrigin(ctx, s.Dir.Path("origins", t.Name), t.Name, t.Approvals)
			if err != nil {
				return nil, err
			}
			targets = append(targets, origin.Target)
		}
		return targets, nil
	}
	return p, err
}
