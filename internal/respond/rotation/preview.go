package rotation

import (
	"context"
	"fmt"
	"time"

	"github.com/dungeonq/dungeonq/internal/audit/record"
	"github.com/dungeonq/dungeonq/internal/respond/target"
)

// Preview implements [target.Resumable].
func (t *Target) Preview(ctx context.Context) []string {
	sessions, err := t.Service.Sessions(ctx, t.User)
	if err != nil {
		return []string{"Its sessions could not be counted: " + target.OneLine(err)}
	}
	lines := []string{fmt.Sprintf("Open sessions that will be ended: %d.", len(sessions))}
	if t.storedIsRefused(ctx) {
		lines = append(lines, "The stored secret is already refused, so the one in use cannot be tried afterwards.")
	}
	for _, consumer := range t.Consumers {
		lines = append(lines, consumer.Name+" will be given the new secret and checked.")
	}
	if cluster, ok := t.Service.(Cluster); ok {
		lines = append(lines, cluster.Remarks(ctx, t.User)...)
	}
	return lines
}

// storedIsRefused uses a recent refusal if there is one. An open page asks for a preview every few
// seconds, and failing to sign in that often could lock the account.
func (t *Target) storedIsRefused(ctx context.Context) bool {
	value, err := t.Store.Read(ctx)
	if err != nil {
		return false
	}
	last := t.lastTry.Load()
	if last != nil && last.isRefused() && last.value.Equal(value) && time.Since(last.triedAt) < record.ManifestLife {
		return true
	}
	stored, err := t.tryStored(ctx)
	return err == nil && stored.isRefused()
}
