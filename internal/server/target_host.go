package server

import (
	"context"
	"fmt"
	"net/http"

	"github.com/dungeonq/dungeonq/internal/base/database"
	"github.com/dungeonq/dungeonq/internal/base/keyring"
	"github.com/dungeonq/dungeonq/internal/base/web"
	"github.com/dungeonq/dungeonq/internal/respond/target"
)

// TargetHost returns what the server offers to the drivers of its targets.
func (s *Server) TargetHost() target.Host { return targetHost{s} }

type targetHost struct{ server *Server }

func (h targetHost) Keys() *keyring.Ring { return h.server.Ring }

func (h targetHost) Database() *database.DB { return h.server.DB }

func (h targetHost) Replicated() bool { return !h.server.Database.IsZero() }

func (h targetHost) Path(elem ...string) string { return h.server.Dir.Path(elem...) }

func (h targetHost) ServePrivately(ctx context.Context, handler http.Handler) (string, *http.Client, error) {
	url, err := h.server.servePrivately(ctx, handler)
	if err != nil {
		return "", nil, err
	}
	client, err := web.ClientTrusting(h.server.Authority.CAFile())
	if err != nil {
		return "", nil, fmt.Errorf("load the server's own certificate authority: %w", err)
	}
	return url, client, nil
}

// startTargets starts each of the configuration's targets on a server that has its key and database.
func startTargets(ctx context.Context, host target.Host, configured []target.Configured) ([]target.Target, error) {
	var targets []target.Target
	for _, c := range configured {
		t, err := c.Start(ctx, host)
		if err != nil {
			return nil, err
		}
		targets = append(targets, t)
	}
	return targets, nil
}
