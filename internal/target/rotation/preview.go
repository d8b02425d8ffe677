package rotation

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/dungeonq/dungeonq/internal/record"
	"github.com/dungeonq/dungeonq/internal/secret"
)

// Preview implements [target.Real].
func (t *Target) Preview(ctx context.Context) []string {
	sessions, err := t.Service.Sessions(ctx)
	if err != nil {
		return []string{"Its sessions could not be counted: " + err.Error()}
	}
	lines := []string{fmt.Sprintf("Open sessions that will be ended: %d.", len(sessions))}
	if t.storedIsRefused(ctx) {
		lines = append(lines, "The stored secret is already refused, so the one in use cannot be tried afterwards.")
	}
	for _, c := range t.Consumers {
		lines = append(lines, c.Name+" will be given the new secret and checked.")
	}
	return append(lines, t.bypasses(ctx)...)
}

// storedIsRefused signs in once in the life of a manifest. An open page asks every few seconds, which could lock the account.
func (t *Target) storedIsRefused(ctx context.Context) bool {
	stored, err := t.Store.Read(ctx)
	if err != nil {
		return false
	}
	if known := t.tried.Load(); known != nil && known.value.Equal(stored) && time.Since(known.at) < record.ManifestLife {
		return known.refused
	}
	_, err = t.tryStored(ctx, stored)
	if err == nil || errors.Is(err, ErrDenied) {
		t.tried.Store(&verdict{stored, time.Now(), err != nil})
	}
	return errors.Is(err, ErrDenied)
}

type verdict struct {
	value   secret.Value
	at      time.Time
	refused bool
}

func (t *Target) bypasses(ctx context.Context) []string {
	host, ok := t.Service.(Host)
	if !ok {
		return nil
	}
	if names, err := host.Bypasses(ctx); err != nil {
		return []string{"The roles that can assume this one could not be listed: " + err.Error()}
	} else if len(names) > 0 {
		return []string{"These roles can still assume this one, and are not rotated: " + strings.Join(names, ", ") + "."}
	}
	return []string{"No other role, but for superusers, can assume this one."}
}
