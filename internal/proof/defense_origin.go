package proof

import (
	"cmp"
	"context"
	"fmt"

	"github.com/dungeonq/dungeonq/internal/secret"
	"github.com/dungeonq/dungeonq/internal/target/synthetic"
)

// This file asks origin A itself, over verified TLS, as its consumers do.

func (d *defense) acquire(ctx context.Context, key *secret.Value, consumer int64) (err error) {
	if *key, err = d.origin.Acquire(ctx, consumer); err != nil {
		return fmt.Errorf("consumer %d got no key from A: %w", consumer, err)
	}
	d.keep(key.Reveal())
	return nil
}

// serves expects A to be at this generation, and to give key its order.
func (d *defense) serves(ctx context.Context, key secret.Value, generation int64) error {
	at, err := d.origin.Generation(ctx)
	order, errOrder := d.origin.Order(ctx, key)
	return cmp.Or(err,
		expect(at == generation, "A is at generation %d, not %d", at, generation),
		expect(errOrder == nil, "A did not serve the key of generation %d: %w", generation, errOrder),
		expect(order == synthetic.Order{OrderID: synthetic.OrderID, Quantity: synthetic.Quantity, Generation: generation},
			"A served %+v", order),
	)
}

func (d *defense) rejects(ctx context.Context, what string, key secret.Value) error {
	_, err := d.origin.Order(ctx, key)
	return refused(what+" at A", err, synthetic.ErrKeyRejected)
}

func (d *defense) unrotated(ctx context.Context) error { return d.serves(ctx, d.oldKey, 0) }

// rotated is the four readbacks, after exactly one rotation.
func (d *defense) rotated(ctx context.Context) error {
	_, err := d.origin.Acquire(ctx, 0)
	return cmp.Or(
		d.serves(ctx, d.newKey, 1),
		d.rejects(ctx, "the old key", d.oldKey),
		refused("the old consumer at A", err, synthetic.ErrConsumerFenced),
		d.rejects(ctx, "the earned credential", d.earnedKey),
	)
}
