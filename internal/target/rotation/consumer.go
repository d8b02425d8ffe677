package rotation

import (
	"context"
	"fmt"
	"net/http"
	"os/exec"

	"github.com/dungeonq/dungeonq/internal/secret"
	"github.com/dungeonq/dungeonq/internal/web"
)

// A Consumer is one user of the credential.
type Consumer struct {
	Name   string
	Reload Command // empty if it watches the store itself
	Health secret.Value
	Client *http.Client
}

func (c Consumer) ready() error {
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
	if _, err := c.Reload.Run(ctx, nil); err != nil {
		return fmt.Errorf("reload %s: %w", c.Name, err)
	}
	return nil
}

func (c Consumer) healthy(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, CallLimit)
	defer cancel()
	r, err := web.Fetch(ctx, c.Client, web.Request{Method: http.MethodGet, URL: c.Health})
	if err == nil && !r.OK() {
		return fmt.Errorf("it answered HTTP %d", r.Status)
	}
	return err
}
