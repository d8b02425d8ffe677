package synthetic

import (
	"context"
	"crypto"
	"errors"
	"fmt"

	"github.com/dungeonq/dungeonq/internal/audit/record"
	"github.com/dungeonq/dungeonq/internal/base/canon"
	"github.com/dungeonq/dungeonq/internal/respond/target"
)

// oldKeySealed names the step that comes before any permit is sent, and the record that it saves. The
// readbacks need the old key, and nobody can acquire it once the origin has rotated.
const oldKeySealed = "OLD_KEY_SEALED"

// A Target rotates the origin's API key.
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

// Describe implements [target.Target].
func (t *Target) Describe() target.Description { return describe(t.name, t.approvals) }

// describe leaves the origin's address out of the digest: its port changes at each
// start, and an approval must outlast a restart.
func describe(name string, approvals int) target.Description {
	config := struct {
		Kind      string `json:"kind"`
		Name      string `json:"name"`
		Approvals int    `json:"approvals"`
	}{kindName, name, approvals}
	return target.Description{
		Name:         name,
		Kind:         kindName,
		Effect:       record.Rotate,
		ConfigDigest: canon.Digest(config),
		Approvals:    approvals,
		Before:       target.Active,
		After:        target.Rotated,
		Simulated:    true,
	}
}

// Check implements [target.Target]. It refuses nothing, because the origin checks each permit itself.
// If the origin is down, the rotation is attempted and its outcome is unknown.
func (t *Target) Check(context.Context, target.KnownSecrets) error { return nil }

// Apply implements [target.Target]. It saves the old key, and then sends the permit. The origin
// acts on a permit only once, so it is safe to send one again.
func (t *Target) Apply(ctx context.Context, c target.Claim) error {
	if _, ok := c.Progress.Load(oldKeySealed); !ok {
		old, err := t.client.Acquire(ctx, c.Manifest.ExpectedGeneration)
		if err != nil {
			return fmt.Errorf("acquire the old key: %w", err)
		}
		if err := c.Progress.Save(ctx, oldKeySealed, oldKeySealed, old); err != nil {
			return fmt.Errorf("save the old key: %w", err)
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

// Lookup implements [target.Target].
//
// The origin may answer that the permit has not arrived yet. Apply saves the old key before it
// sends anything, so if no key was saved, no permit is on its way. None can be sent later either:
// the caller holds the claim, and so an earlier Apply that is still running can no longer save the key.
func (t *Target) Lookup(ctx context.Context, c target.Claim) (target.ApplyStatus, error) {
	reply, err := t.client.lookup(ctx, c.Manifest)
	if err != nil {
		return target.Uncertain, fmt.Errorf("look up the permit: %w", err)
	}
	_, mayHaveBeenSent := c.Progress.Load(oldKeySealed)
	switch {
	case reply.Outcome == landed && reply.Receipt != nil && reply.Receipt.ManifestDigest == c.Manifest.Digest():
		return target.Applied, nil
	case reply.Outcome == never, reply.Outcome == notYet && !mayHaveBeenSent:
		return target.Impossible, nil
	case reply.Outcome == notYet:
		return target.Uncertain, nil
	}
	return target.Uncertain, errors.New("look up the permit: the origin's answer was about another permit")
}

// Generation implements [target.GenerationReader].
func (t *Target) Generation(ctx context.Context) (int64, error) { return t.client.Generation(ctx) }
