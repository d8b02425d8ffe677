package rotation

import (
	"cmp"
	"context"
	"time"

	"github.com/dungeonq/dungeonq/internal/audit/record"
	"github.com/dungeonq/dungeonq/internal/config"
	"github.com/dungeonq/dungeonq/internal/respond/target"
)

const (
	defaultTimeout = 30 * time.Second
	longestTimeout = 5 * time.Minute
)

// Settings are the keys that every kind of rotated credential takes. A driver embeds them in its own settings.
type Settings struct {
	Store     config.Nested      `yaml:"store"`
	Consumers []ConsumerSettings `yaml:"consumers"`
	Timeout   time.Duration      `yaml:"timeout"`
}

// TimeoutOrDefault returns how long one of the operator's programs may run. It is also [Target.Timeout].
func (s Settings) TimeoutOrDefault() time.Duration { return cmp.Or(s.Timeout, defaultTimeout) }

// A Driver is the part of a target that depends on its kind.
type Driver struct {
	Service Service
	// User is the account, or "" if the service knows only a secret.
	User string
	// StandbysWithoutClients matters only if the service is a [Cluster].
	StandbysWithoutClients []string
	// DigestedForm holds those of the driver's own settings that bear on what an Owner approves, apart
	// from the routes. Its values go into the target's digest as canonical JSON. For a new kind, use one
	// struct that serves no other purpose, and follow the rules at the top of digest.go.
	DigestedForm []any
}

// Configure puts a driver together with the store and the consumers that the settings describe.
func Configure(entry target.Entry, settings Settings, driver Driver) (target.Configured, error) {
	if settings.Timeout < 0 || settings.Timeout > longestTimeout {
		return nil, entry.Errorf("timeout", "must be at most 5m")
	}
	configuredStore, err := entry.LoadStore()
	if err != nil {
		return nil, err
	}
	consumers, err := loadConsumers(entry.Block, settings)
	if err != nil {
		return nil, err
	}
	form := digestedForm(entry.CommonSettings, configuredStore.DigestedForm, settings.Consumers, consumers, driver.DigestedForm)
	routes := driver.Service.Routes()
	return &Target{
		Description: target.Description{
			Name: entry.Name, Kind: entry.Kind, Approvals: entry.Approvals,
			Effect: record.Rotate, Before: target.Active, After: target.Rotated,
			ConfigDigest: digest(form, routes), DigestsWithFewerRoutes: digestsWithFewerRoutes(form, routes),
		},
		User:                   driver.User,
		Service:                driver.Service,
		Store:                  configuredStore.Store,
		Consumers:              consumers,
		Timeout:                settings.TimeoutOrDefault(),
		StandbysWithoutClients: driver.StandbysWithoutClients,
	}, nil
}

// Start implements [target.Configured]. It replaces each digest with one that depends on the
// installation's key. Manifests are shown and exported, and a plain digest in them would let
// anyone test guesses at a secret that is written in the configuration.
func (t *Target) Start(_ context.Context, host target.Host) (target.Target, error) {
	keyed := func(digest string) string { return host.Keys().Token("configuration", digest).Hash() }
	t.ConfigDigest = keyed(t.ConfigDigest)
	for i, digest := range t.DigestsWithFewerRoutes {
		t.DigestsWithFewerRoutes[i] = keyed(digest)
	}
	return t, nil
}
