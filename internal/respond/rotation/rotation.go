// Package rotation replaces a real credential and proves that the old one is dead. The order of the
// steps and the readbacks are written here, once. A [Service] only knows how to speak to one kind of
// system, and a [store.Store] only where the application reads its secret.
package rotation

import (
	"context"
	"crypto/rand"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/dungeonq/dungeonq/internal/base/secret"
	"github.com/dungeonq/dungeonq/internal/respond/store"
	"github.com/dungeonq/dungeonq/internal/respond/target"
)

// CallLimit bounds one call to a service, a store or a consumer.
const CallLimit = 15 * time.Second

// A Target is one credential that can be rotated. It implements [target.Resumable].
type Target struct {
	target.Description
	User      string // the account, or "" if the service knows only a secret
	Service   Service
	Store     store.Store
	Consumers []Consumer
	// Timeout is how long the store has to show a write, and a consumer to become healthy.
	Timeout time.Duration
	// StandbysWithoutClients names the standbys that the operator has declared to take no clients.
	StandbysWithoutClients []string

	probes  probeSessions
	outage  outage
	lastTry atomic.Pointer[storedSecret] // spares a preview from signing in again
}

// Describe implements [target.Target].
func (t *Target) Describe() target.Description { return t.Description }

// Current implements [target.Resumable].
func (t *Target) Current(ctx context.Context) (secret.Value, error) { return t.Store.Read(ctx) }

// Reachable implements [target.Resumable].
func (t *Target) Reachable(ctx context.Context) error {
	if _, err := t.Store.Read(ctx); err != nil {
		return fmt.Errorf("read the store: %w", err)
	}
	if _, err := t.Service.Sessions(ctx, t.User); err != nil {
		return fmt.Errorf("list the sessions: %w", err)
	}
	return nil
}

// credential pairs a secret with the target's account.
func (t *Target) credential(s secret.Value) Credential { return Credential{User: t.User, Secret: s} }

// randomSecret returns 260 random bits as letters and digits, which need no escaping anywhere.
func randomSecret() secret.Value { return secret.New(rand.Text() + rand.Text()) }

// retry calls attempt until it succeeds or limit has passed, and returns its last error.
func retry(ctx context.Context, limit time.Duration, attempt func() error) error {
	deadline := time.Now().Add(limit)
	for pause := 2 * time.Millisecond; ; pause = min(2*pause, 500*time.Millisecond) {
		err := attempt()
		if err == nil || !time.Now().Before(deadline) {
			return err
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(pause):
		}
	}
}
