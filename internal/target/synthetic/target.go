package synthetic

import (
	"context"
	"crypto"
	"errors"
	"fmt"

	"github.com/dungeonq/dungeonq/internal/canon"
	"github.com/dungeonq/dungeonq/internal/record"
	"github.com/dungeonq/dungeonq/internal/target"
)

// Kind names this kind of target.
const Kind = "synthetic"

// oldKeySealed is the step that comes before any permit is sent. It keeps the
// old key, which nobody can acquire once A has rotated.
const oldKeySealed = "OLD_KEY_SEALED"

// A Target rotates A's API key.
type Target struct {
	name      string
	approvals int
	client    *Client
	permitKey crypto.Signer
}

var _ target.Target = (*Target)(nil)

// NewTarget returns the target for the origin behind c, which must have been
// opened with the same name and the public half of permitKey.
func NewTarget(name string, c *Client, permitKey crypto.Signer, approvals int) *Target {
	return &Target{name: name, approvals: approvals, client: c, permitKey: permitKey}
}

// Describe leaves A's address out of the digest: its port changes at each
// start, and an approval must outlast a restart.
func (t *Target) Describe() target.Description {
	config := struct {
		Kind      string `json:"kind"`
		Name      string `json:"name"`
		Approvals int    `json:"approvals"`
	}{Kind, t.name, t.approvals}
	return target.Description{
		Name:         t.name,
		Kind:         Kind,
		Effect:       record.Rotate,
		ConfigDigest: canon.Digest(config),
		Approvals:    t.approvals,
		Before:       target.Active,
		After:        target.Rotated,
	}
}

// Check refuses nothing. A checks each permit itself, and if it is down the
// outcome is unknown.
func (t *Target) Check(context.Context, target.KnownSecrets) error { return nil }

// Apply seals the old key, then sends the permit. A honours a permit once, so
// it is safe to send again.
func (t *Target) Apply(ctx context.Context, c target.Claim) error {
	if _, ok := c.Progress.Load(oldKeySealed); !ok {
		old, err := t.client.Acquire(ctx, c.Manifest.ExpectedGeneration)
		if err != nil {
			return fmt.Errorf("acquire the old key: %w", err)
		}
		if err := c.Progress.Save(ctx, oldKeySealed, oldKeySealed, old); err != nil {
			return fmt.Errorf("seal the old key: %w", err)
		}
	}
	signature, err := record.Sign(t.permitKey, permitVersion, c.Manifest)
	if err != nil {
		return fmt.Errorf("sign the permit: %w", err)
	}
	if _, err := t.client.rotate(ctx, permit{c.Manifest, signature}); err != nil {
		return fmt.Errorf("send the permit: %w", err)
	}
	return nil
}

// Lookup asks A. If A has no receipt and the old key was never sealed, no
// permit was sent; and none will be, provided that the caller holds the claim,
// for then no earlier Apply can still seal it.
func (t *Target) Lookup(ctx context.Context, c target.Claim) (target.Landing, error) {
	reply, err := t.client.lookup(ctx, c.Manifest)
	if err != nil {
		return target.Uncertain, fmt.Errorf("look up the permit: %w", err)
	}
	switch _, sealed := c.Progress.Load(oldKeySealed); {
	case reply.Outcome == landed && reply.Receipt != nil && reply.Receipt.ManifestDigest == c.Manifest.Digest():
		return target.Landed, nil
	case reply.Outcome == never, reply.Outcome == notYet && !sealed:
		return target.Impossible, nil
	case reply.Outcome == notYet:
		return target.Uncertain, nil
	}
	return target.Uncertain, errors.New("look up the permit: the origin's answer was not about it")
}

// Generation implements [target.Counted].
func (t *Target) Generation(ctx context.Context) (int64, error) { return t.client.Generation(ctx) }
