package cli

import (
	"github.com/dungeonq/dungeonq/internal/lab/synthetic"
	"github.com/dungeonq/dungeonq/internal/server"
)

// registry returns the server's own kinds, and the one target for practice that a lab contributes.
func registry() server.Registry {
	r := server.NewRegistry()
	r.Targets = append(r.Targets, synthetic.Kind)
	return r
}
