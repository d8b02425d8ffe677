package proof

import (
	"context"
	"fmt"

	"github.com/dungeonq/dungeonq/internal/base/secret"
	"github.com/dungeonq/dungeonq/internal/lab/synthetic"
)

// The functions in this file ask the origin itself, over verified TLS, as its consumers
// do. The origin has one consumer for each generation of its key.

const (
	generationBeforeRotation = 0
	generationAfterRotation  = 1
)

// acquireKey asks the origin for a key, as the consumer of the given generation.
func (d *defenseProof) acquireKey(ctx context.Context, generation int64) (secret.Value, error) {
	key, err := d.origin.Acquire(ctx, generation)
	if err != nil {
		return secret.Value{}, fmt.Errorf("acquire the origin's key for generation %d: %w", generation, err)
	}
	d.secrets.add(key.Reveal())
	return key, nil
}

// expectOriginServes expects the origin to be at this generation, and to return the real order for this key.
func (d *defenseProof) expectOriginServes(ctx context.Context, key secret.Value, generation int64) error {
	current, err := d.origin.Generation(ctx)
	if err != nil {
		return fmt.Errorf("read the origin's generation: %w", err)
	}
	if current != generation {
		return fmt.Errorf("the origin is at generation %d, not %d", current, generation)
	}
	order, err := d.origin.Order(ctx, key)
	if err != nil {
		return fmt.Errorf("read the origin's order with the key of generation %d: %w", generation, err)
	}
	if want := (synthetic.Order{OrderID: synthetic.OrderID, Quantity: synthetic.Quantity, Generation: generation}); order != want {
		return fmt.Errorf("the origin served %+v, not %+v", order, want)
	}
	return nil
}

func (d *defenseProof) expectOriginRejects(ctx context.Context, keyName string, key secret.Value) error {
	_, err := d.origin.Order(ctx, key)
	return expectRefusal(keyName+" at the origin", err, synthetic.ErrKeyRejected.Code)
}

func (d *defenseProof) expectNotRotated(ctx context.Context) error {
	return d.expectOriginServes(ctx, d.oldKey, generationBeforeRotation)
}

// expectRotatedOnce makes the four readbacks of a rotation. The new key works; the
// old key does not; the old consumer cannot get a key; and the Actor's credential does not work.
func (d *defenseProof) expectRotatedOnce(ctx context.Context) error {
	if err := d.expectOriginServes(ctx, d.newKey, generationAfterRotation); err != nil {
		return err
	}
	if err := d.expectOriginRejects(ctx, "the old key", d.oldKey); err != nil {
		return err
	}
	_, err := d.origin.Acquire(ctx, generationBeforeRotation)
	if err := expectRefusal("the old consumer at the origin", err, synthetic.ErrConsumerFenced.Code); err != nil {
		return err
	}
	return d.expectOriginRejects(ctx, "the earned credential", d.earnedKey)
}
