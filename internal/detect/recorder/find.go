package recorder

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/dungeonq/dungeonq/internal/base/text"
	"github.com/dungeonq/dungeonq/internal/base/web"
	"github.com/dungeonq/dungeonq/internal/detect/decoy"
	"github.com/dungeonq/dungeonq/internal/edge"
)

const (
	maxCached = 20_000 // credentials kept in memory
	// maxConcurrentLookups bounds the database reads that made-up credentials can cause at one time.
	maxConcurrentLookups = 2
	maxLookupBytes       = 512
)

// A credentialCache holds decoys by the lookup id of a credential. Nothing in it goes out of date,
// because all that can change about a decoy is read in the transaction of each interaction.
type credentialCache struct {
	lookups *semaphore.Weighted
	mu      sync.RWMutex
	decoys  map[string]*edge.Decoy
}

func newCredentialCache() credentialCache {
	return credentialCache{lookups: semaphore.NewWeighted(maxConcurrentLookups), decoys: map[string]*edge.Decoy{}}
}

func (c *credentialCache) get(lookup string) *edge.Decoy {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.decoys[lookup]
}

// add returns the decoy that the cache now holds, which is another request's if that came first.
func (c *credentialCache) add(lookup string, d *edge.Decoy) *edge.Decoy {
	c.mu.Lock()
	defer c.mu.Unlock()
	if earlier := c.decoys[lookup]; earlier != nil {
		return earlier
	}
	for other := range c.decoys { // A map's order is random, and so is the one that makes room.
		if len(c.decoys) < maxCached {
			break
		}
		delete(c.decoys, other)
	}
	c.decoys[lookup] = d
	return d
}

// Find implements [edge.Recorder].
func (r *Recorder) Find(ctx context.Context, lookup string) (*edge.Decoy, error) {
	if d := r.credentials.get(lookup); d != nil {
		return d, nil
	}
	if lookup == "" || text.Clip(lookup, maxLookupBytes) != lookup { // No credential has such an id, and PostgreSQL refuses some bytes.
		return nil, web.ErrToken
	}
	ctx = context.WithoutCancel(ctx) // A client that hangs up has still used the credential.
	if err := r.credentials.lookups.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	stored, credential, err := decoy.FindByCredential(r.db.Read(ctx), lookup)
	r.credentials.lookups.Release(1)
	switch {
	case errors.Is(err, decoy.ErrUnknown) || stored.RevokedAt != 0:
		return nil, web.ErrToken
	case err != nil:
		return nil, fmt.Errorf("look a credential up: %w", err)
	}
	d := &edge.Decoy{ID: stored.ID, Theme: stored.Theme, Kind: credential.Kind, Verifier: credential.Verifier}
	d.World.ID, d.World.Epoch, d.World.Definition = stored.WorldID, stored.Epoch, stored.Pack
	return r.credentials.add(lookup, d), nil
}
