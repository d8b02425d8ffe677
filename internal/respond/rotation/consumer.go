package rotation

import (
	"context"
	"fmt"
	"net/http"
	"os/exec"
	"time"

	"github.com/dungeonq/dungeonq/internal/base/secret"
	"github.com/dungeonq/dungeonq/internal/base/web"
	"github.com/dungeonq/dungeonq/internal/config"
)

// A Consumer is an application or a pooler that uses the credential.
type Consumer struct {
	Name string
	// Reload makes it read the store again. It is empty if the consumer watches the store itself.
	Reload Command
	// Health is a URL that answers 2xx while the consumer works. It is zero if there is none.
	Health secret.Value
	Client *http.Client
}

// ConsumerSettings are one entry under a target's consumers.
type ConsumerSettings struct {
	Name   string        `yaml:"name"`
	Reload []string      `yaml:"reload"`
	Health config.Secret `yaml:"health"`
	CAFile string        `yaml:"caFile"`
}

func loadConsumers(targetBlock config.Block, settings Settings) ([]Consumer, error) {
	var consumers []Consumer
	names := config.Names{}
	for i, s := range settings.Consumers {
		block := targetBlock.Item("consumers", i)
		if err := names.Add(block, s.Name); err != nil {
			return nil, err
		}
		consumer, err := loadConsumer(block, s, settings.TimeoutOrDefault())
		if err != nil {
			return nil, err
		}
		consumers = append(consumers, consumer)
	}
	return consumers, nil
}

func loadConsumer(b config.Block, s ConsumerSettings, timeout time.Duration) (Consumer, error) {
	if len(s.Reload) == 0 && s.Health.IsZero() {
		return Consumer{}, b.Errorf("", "needs reload, health or both")
	}
	client, err := b.HTTPClient(s.CAFile)
	if err != nil {
		return Consumer{}, err
	}
	consumer := Consumer{Name: s.Name, Reload: NewCommand(b, s.Reload, timeout), Client: client}
	if !s.Health.IsZero() {
		address, err := b.URL("health", s.Health)
		if err != nil {
			return Consumer{}, err
		}
		consumer.Health = secret.New(address.String())
	}
	return consumer, nil
}

// checkReloadable returns an error if the reload program cannot be found. It does not run it.
func (c Consumer) checkReloadable() error {
	if len(c.Reload.Args) == 0 {
		return nil
	}
	_, err := exec.LookPath(c.Reload.Args[0])
	return err
}

func (c Consumer) reload(ctx context.Context) error {
	if len(c.Reload.Args) == 0 {
		return nil
	}
	if err := c.Reload.Run(ctx); err != nil {
		return fmt.Errorf("reload %s: %w", c.Name, err)
	}
	return nil
}

// checkHealth asks the consumer's health URL once.
func (c Consumer) checkHealth(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, CallLimit)
	defer cancel()
	response, err := web.Fetch(ctx, c.Client, web.Request{Method: http.MethodGet, URL: c.Health})
	if err != nil {
		return err
	}
	if !response.OK() {
		return fmt.Errorf("it answered HTTP %d", response.Status)
	}
	return nil
}
