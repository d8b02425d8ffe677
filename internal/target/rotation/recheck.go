package rotation

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/dungeonq/dungeonq/internal/target"
)

// Recheck implements [target.Real].
func (t *Target) Recheck(ctx context.Context, known target.KnownSecrets) []target.Warning {
	warnings := t.recheckStored(ctx, known)
	if cluster, ok := t.Service.(Cluster); ok {
		warnings = append(warnings, recheckRotator(ctx, cluster)...)
	}
	return warnings
}

func (t *Target) recheckStored(ctx context.Context, known target.KnownSecrets) []target.Warning {
	stored, err := t.tryStored(ctx)
	warning := target.Warning{Subject: target.StoredSecretSubject}
	switch {
	case err != nil:
	case stored.isRefused():
		warning.Message = "The stored secret does not work: " + t.adviceOnRefusal(ctx, stored, known) + "."
	case stored.failure != nil:
		err = stored.failure
	default:
		err = t.mayOverwrite(ctx, stored, known)
	}
	if err != nil {
		if ctx.Err() == nil {
			slog.Warn("the stored secret could not be tried", "target", t.Name, "error", err)
		}
		return nil
	}
	return []target.Warning{warning}
}

func recheckRotator(ctx context.Context, cluster Cluster) []target.Warning {
	warning := target.Warning{Subject: "rotator"}
	switch expiry, err := cluster.Expiry(ctx); {
	case errors.Is(err, ErrDenied):
		warning.Message = "The rotator's own password is refused, so no rotation can start. Correct adminUrl, and restart."
	case err != nil:
		return nil
	case !expiry.IsZero() && time.Until(expiry) < target.ExpiryNotice:
		warning.Message = fmt.Sprintf("The rotator's own password expires at %s, and no rotation can start after that. Extend it.",
			expiry.UTC().Format(time.RFC3339))
	}
	return []target.Warning{warning}
}

// RenewAccess implements [target.Real].
func (t *Target) RenewAccess(ctx context.Context) []target.Warning {
	if store, ok := t.Store.(RenewingStore); ok {
		return store.Renew(ctx)
	}
	return nil
}

// Revived implements [target.Real].
func (t *Target) Revived(ctx context.Context, saved target.Progress) ([]string, error) {
	p, err := t.loadProgress(saved)
	if err != nil || p.Old.Secret.IsZero() {
		return nil, err
	}
	var routes []string
	for route, name := range t.Service.Routes() {
		if _, err := t.Service.Refuses(ctx, route, p.Old); errors.Is(err, ErrAccepted) {
			routes = append(routes, name)
		}
	}
	return routes, nil
}
