package synthetic

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/dungeonq/dungeonq/internal/audit/record"
	"github.com/dungeonq/dungeonq/internal/base/refusal"
	"github.com/dungeonq/dungeonq/internal/base/secret"
	"github.com/dungeonq/dungeonq/internal/respond/target"
)

// ReadBack implements [target.Target]. It tries the four readbacks at the same time, so that a
// silent origin costs one timeout and not four. Findings are in the order of [record.Effect.Readbacks].
func (t *Target) ReadBack(ctx context.Context, c target.Claim) target.Readback {
	probes := map[string]func(context.Context, target.Claim) (held bool, finding string){
		record.OldKeyDenied:      t.oldKeyDenied,
		record.NewKeyBusiness:    t.newKeyBusiness,
		record.OldConsumerDenied: t.oldConsumerDenied,
		record.DecoyKeyDenied:    t.decoyKeyDenied,
	}
	names := record.Rotate.Readbacks()
	result := target.Readback{Checks: record.Checks{}, Findings: make([]string, len(names))}
	held := make([]bool, len(names))
	var wg sync.WaitGroup
	for i, name := range names {
		wg.Go(func() { held[i], result.Findings[i] = probes[name](ctx, c) })
	}
	wg.Wait()
	for i, name := range names {
		result.Checks[name] = held[i]
		if !held[i] {
			result.Doubts = append(result.Doubts, result.Findings[i])
		}
	}
	return result
}

func (t *Target) oldKeyDenied(ctx context.Context, c target.Claim) (bool, string) {
	old, ok := c.Progress.Load(oldKeySealed)
	if !ok || old.IsZero() {
		return false, "The old key was never saved, so it could not be tried."
	}
	_, err := t.client.Order(ctx, old)
	return judgeDenial("The old key", err, ErrKeyRejected)
}

func (t *Target) newKeyBusiness(ctx context.Context, c target.Claim) (bool, string) {
	want := Order{OrderID: OrderID, Quantity: Quantity, Generation: c.Manifest.ExpectedGeneration + 1}
	key, err := t.client.Acquire(ctx, want.Generation)
	if err != nil {
		return false, describeFailure("The new consumer", err)
	}
	got, err := t.client.Order(ctx, key)
	if err != nil {
		return false, describeFailure("The new key", err)
	}
	if got != want {
		return false, fmt.Sprintf("The new key read %s, and not %s.", got.describe(), want.describe())
	}
	return true, fmt.Sprintf("The new key read %s.", got.describe())
}

func (t *Target) oldConsumerDenied(ctx context.Context, c target.Claim) (bool, string) {
	_, err := t.client.Acquire(ctx, c.Manifest.ExpectedGeneration)
	return judgeDenial("The old consumer", err, ErrConsumerFenced)
}

func (t *Target) decoyKeyDenied(ctx context.Context, c target.Claim) (bool, string) {
	who, key := "The decoy's credential", c.DecoyKey
	if key.IsZero() {
		who = "A random key, tried as a control since there is no decoy credential,"
		key = secret.Token()
	}
	_, err := t.client.Order(ctx, key)
	return judgeDenial(who, err, ErrKeyRejected)
}

// judgeDenial reports whether an attempt was refused in the expected way. No other failure proves a denial.
func judgeDenial(who string, err error, expected *refusal.Error) (bool, string) {
	switch {
	case err == nil:
		return false, who + " was accepted."
	case errors.Is(err, expected):
		return true, fmt.Sprintf("%s was refused with %s.", who, expected.Code)
	}
	return false, describeFailure(who, err)
}

func describeFailure(who string, err error) string {
	if code := refusal.Code(err); code != "" {
		return fmt.Sprintf("%s got the unexpected answer %s.", who, code)
	}
	return fmt.Sprintf("%s proved nothing, because %v.", who, err)
}

func (o Order) describe() string {
	return fmt.Sprintf("order %q, quantity %d, at generation %d", o.OrderID, o.Quantity, o.Generation)
}
