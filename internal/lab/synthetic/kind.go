package synthetic

import (
	"context"
	"crypto/ed25519"

	"github.com/dungeonq/dungeonq/internal/config"
	"github.com/dungeonq/dungeonq/internal/respond/target"
)

const kindName = "synthetic"

// Kind is the driver for a target of the kind synthetic, which an operator configures for practice. It has no keys of its own.
var Kind = config.NewKind(kindName, func(entry target.Entry, _ struct{}) (target.Configured, error) {
	return configured{name: entry.Name, approvals: entry.Approvals}, nil
})

type configured struct {
	name      string
	approvals int
}

func (c configured) Describe() target.Description { return describe(c.name, c.approvals) }

func (c configured) Start(ctx context.Context, host target.Host) (target.Target, error) {
	running, err := Start(ctx, host, host.Path("origins", c.name), c.name, c.approvals)
	if err != nil {
		return nil, err
	}
	return running.Target, nil
}

// Running is an origin that a server is serving.
type Running struct {
	URL    string
	Client *Client
	Target *Target
}

// Start serves the origin in dir on a listener of its own. Its target reaches it as it would a real service, over verified TLS.
func Start(ctx context.Context, host target.Host, dir, name string, approvals int) (Running, error) {
	permitKey := host.Keys().Permits()
	origin, err := OpenOrigin(dir, permitKey.Public().(ed25519.PublicKey), host.Database().Now, name)
	if err != nil {
		return Running{}, err
	}
	if host.Replicated() {
		origin.storage = &databaseStorage{db: host.Database(), ring: host.Keys(), name: name}
	}
	url, httpClient, err := host.ServePrivately(ctx, origin)
	if err != nil {
		return Running{}, err
	}
	client, err := NewClient(url, httpClient, dir)
	if err != nil {
		return Running{}, err
	}
	return Running{URL: url, Client: client, Target: NewTarget(name, client, permitKey, approvals)}, nil
}
