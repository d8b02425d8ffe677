package vault

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/dungeonq/dungeonq/internal/base/check"
	"github.com/dungeonq/dungeonq/internal/base/secret"
	"github.com/dungeonq/dungeonq/internal/respond/target"
)

const (
	tokenSubject = "Vault token"
	// longestCheckInterval makes sure that a revocation is noticed, even if the token needs no renewal.
	longestCheckInterval = 15 * time.Minute
	// longerThanAnyToken is asked for in a renewal, to learn how long the token can last at most.
	longerThanAnyToken = 20 * 365 * 24 * time.Hour
)

// tokenRenewal is what is known about the token that the store last used.
type tokenRenewal struct {
	mu    sync.Mutex
	token secret.Value
	dueAt time.Time
	// limit is the time past which the token cannot be renewed, or zero if none is known.
	limit time.Time
	// replaced means that the token has changed while the server ran, as it does under Vault Agent.
	replaced bool
	failures int // in a row
}

// tokenInfo is part of the reply of auth/token/lookup-self. Its times are in seconds.
type tokenInfo struct {
	CreatedAt   int64 `json:"creation_time"`
	CreationTTL int64 `json:"creation_ttl"`
	MaxTTL      int64 `json:"explicit_max_ttl"`
	TTL         int64 `json:"ttl"`
	Renewable   bool  `json:"renewable"`
	// ExpireTime is nil for a token that never expires.
	ExpireTime *time.Time `json:"expire_time"`
}

// Renew implements rotation.RenewingStore. It renews the token when a third of its time has gone, and
// warns of an expiry that no renewal can put off.
func (v *Vault) Renew(ctx context.Context) []target.Warning {
	r := &v.renewal
	r.mu.Lock()
	defer r.mu.Unlock()
	token, err := v.Token()
	if err != nil {
		return nil // An agent may be writing the file at this moment.
	}
	if !token.Equal(r.token) {
		r.replaced = !r.token.IsZero()
		r.token = token
		r.dueAt = time.Time{}
		r.limit = time.Time{}
	}
	if time.Now().Before(r.dueAt) {
		return nil
	}
	message, wait, err := v.renewToken(ctx)
	if err != nil {
		if r.failures == 0 && ctx.Err() == nil {
			slog.Warn("the Vault token could not be renewed", "vault", v.Address.String(), "error", err)
		}
		r.failures++
		r.dueAt = time.Now().Add(time.Duration(min(r.failures, 30)) * time.Second)
		return nil
	}
	r.failures = 0
	r.dueAt = time.Now().Add(min(wait, longestCheckInterval))
	return []target.Warning{{Subject: tokenSubject, Message: message}}
}

// InspectAccess implements rotation.RenewingStore. It renews nothing, and so cannot see a limit
// that comes from a mount. Only a running server learns of that.
func (v *Vault) InspectAccess(ctx context.Context) check.Result {
	const name = "the Vault token lasts"
	info, err := v.lookUpToken(ctx)
	if err != nil {
		return check.Advisory(name, fmt.Errorf("it cannot be looked up, so the server cannot renew it: %w", err))
	}
	result := check.Advisory(name, nil)
	var limit time.Time
	switch {
	case info.ExpireTime == nil:
		result.Detail = "it does not expire"
		return result
	case !info.Renewable:
		limit = *info.ExpireTime
	case info.MaxTTL > 0:
		limit = time.Unix(info.CreatedAt+info.MaxTTL, 0)
	default:
		result.Detail = fmt.Sprintf("it has %s left, and a running server renews it", time.Duration(info.TTL)*time.Second)
		return result
	}
	result.OK = time.Until(limit) > target.ExpiryNotice
	result.Detail = "it cannot be renewed past " + limit.UTC().Format(time.RFC3339) + "; unless an agent replaces it, use a periodic token"
	return result
}

func (v *Vault) lookUpToken(ctx context.Context) (tokenInfo, error) {
	var reply struct {
		Data tokenInfo `json:"data"`
	}
	err := v.call(ctx, http.MethodGet, "auth/token/lookup-self", nil, &reply)
	return reply.Data, err
}

// renewToken returns what the Owner must be told, if anything, and how long to wait until the next time.
func (v *Vault) renewToken(ctx context.Context) (message string, wait time.Duration, err error) {
	info, err := v.lookUpToken(ctx)
	if errors.Is(err, errForbidden) {
		return v.explainRefusedLookup(ctx)
	}
	if err != nil {
		return "", 0, err
	}
	r := &v.renewal
	if info.ExpireTime == nil {
		return "", longestCheckInterval, nil
	}
	left, err := v.extendIfAllowed(ctx, info)
	if err != nil {
		return "", 0, err
	}
	if r.limit.IsZero() {
		return "", left / 3, nil
	}
	if untilNotice := time.Until(r.limit) - r.noticePeriod(info); untilNotice > 0 {
		return "", min(left/3, untilNotice), nil
	}
	return fmt.Sprintf("The Vault token expires at about %s, and cannot be renewed past then. No rotation can start after that. "+
		"Give the store a new token; a periodic one is renewed for ever.", r.limit.UTC().Format("2006-01-02 15:04 UTC")), left / 3, nil
}

// extendIfAllowed returns how long the token has left. If it cannot be renewed, its present expiry becomes its limit.
func (v *Vault) extendIfAllowed(ctx context.Context, info tokenInfo) (time.Duration, error) {
	if info.Renewable {
		left, err := v.extend(ctx, info)
		if !errors.Is(err, errForbidden) {
			return left, err
		}
	}
	v.renewal.limit = *info.ExpireTime
	return time.Duration(info.TTL) * time.Second, nil
}

// noticePeriod returns how long before a token's limit the Owner is warned.
//
// Vault Agent replaces each token when about a tenth of its life is left. Once a replacement has
// been seen, an approaching limit is normal, and the warning waits until the agent is overdue.
func (r *tokenRenewal) noticePeriod(info tokenInfo) time.Duration {
	life := r.limit.Sub(time.Unix(info.CreatedAt, 0))
	if r.replaced {
		return min(life/20, target.ExpiryNotice)
	}
	return min(life/2, target.ExpiryNotice)
}

// extend renews the token for as long as it was first issued, and returns the time that it then has left.
//
// A token's limit can come from its role, its mount or the whole server, and a lookup shows none of
// those. So until the limit is known, extend first asks for more time than any token gets. A
// periodic token is then given exactly its period, and any other is given all that it has left. The
// second renewal takes such a token back to its usual length.
func (v *Vault) extend(ctx context.Context, info tokenInfo) (time.Duration, error) {
	r := &v.renewal
	usual := time.Duration(info.CreationTTL) * time.Second
	if r.limit.IsZero() {
		longest, err := v.renewFor(ctx, longerThanAnyToken)
		if err != nil {
			return 0, err
		}
		if longest == usual {
			if info.MaxTTL > 0 {
				r.limit = time.Unix(info.CreatedAt+info.MaxTTL, 0)
			}
			return longest, nil
		}
		r.limit = time.Now().Add(longest)
	}
	return v.renewFor(ctx, usual)
}

func (v *Vault) renewFor(ctx context.Context, wanted time.Duration) (granted time.Duration, err error) {
	request := struct {
		Increment int64 `json:"increment"`
	}{int64(wanted.Seconds())}
	var reply struct {
		Auth struct {
			Seconds int64 `json:"lease_duration"`
		} `json:"auth"`
	}
	err = v.call(ctx, http.MethodPost, "auth/token/renew-self", request, &reply)
	return time.Duration(reply.Auth.Seconds) * time.Second, err
}

// explainRefusedLookup tells a dead token from one whose policy only keeps it from looking itself up.
func (v *Vault) explainRefusedLookup(ctx context.Context) (message string, wait time.Duration, err error) {
	switch _, err := v.latest(ctx); {
	case errors.Is(err, errForbidden):
		return "Vault refuses the store's token, so no rotation can start. It has expired or was revoked; give the store a new one.",
			time.Minute, nil
	case err != nil:
		return "", 0, err
	}
	return "The Vault token may not look itself up, so it is not renewed and may expire unnoticed. " +
		"Allow it auth/token/lookup-self and auth/token/renew-self, as Vault's default policy does.", longestCheckInterval, nil
}
