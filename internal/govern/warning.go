package govern

import (
	"context"
	"fmt"

	"github.com/dungeonq/dungeonq/internal/alert"
	"github.com/dungeonq/dungeonq/internal/journal"
	"github.com/dungeonq/dungeonq/internal/store"
	"github.com/dungeonq/dungeonq/internal/target"
)

// RecheckTarget tries a real target's stored secret and its rotator, and alerts if the next rotation is at risk.
func (c *Control) RecheckTarget(ctx context.Context, name string) error {
	t, ok := c.Targets[name].(target.Real)
	if !ok {
		return nil
	}
	before, err := getTarget(c.DB.Read(ctx), name)
	if err != nil {
		return fmt.Errorf("read the target: %w", err)
	}
	warnings := t.Recheck(ctx, c.KnownSecrets(name))
	after, err := getTarget(c.DB.Read(ctx), name)
	if err != nil {
		return fmt.Errorf("read the target: %w", err)
	}
	for _, w := range warnings {
		key := warningKey{target: name, subject: w.Subject}
		if w.Subject == target.StoredSecretSubject {
			// In the middle of a rotation, the store and the service are expected to disagree.
			if before.Unsettled || after.Unsettled || before.Generation != after.Generation {
				continue
			}
			key.generation = after.Generation
		}
		if err := c.report(ctx, key, w.Message); err != nil {
			return err
		}
	}
	return nil
}

// RenewAccess renews the credential with which a real target's store is reached, and alerts if it will expire all the same.
func (c *Control) RenewAccess(ctx context.Context, name string) error {
	t, ok := c.Targets[name].(target.Real)
	if !ok {
		return nil
	}
	for _, w := range t.RenewAccess(ctx) {
		if err := c.report(ctx, warningKey{target: name, subject: w.Subject}, w.Message); err != nil {
			return err
		}
	}
	return nil
}

type warningKey struct {
	target, subject string
	generation      int64 // for a warning that a rotation clears
}

// report stores a warning and alerts of it if it is new, or removes it if the message is empty.
// A process writes only when its own finding changes. Replicas may have different tokens, and would
// otherwise take turns at removing a warning and raising it again.
func (c *Control) report(ctx context.Context, key warningKey, message string) error {
	if last, ok := c.reported.Load(key); ok && last == message {
		return nil
	}
	err := c.DB.Update(ctx, func(tx *store.Tx) error {
		if message == "" {
			tx.Exec(`DELETE FROM target_warning WHERE target = $1 AND subject = $2`, key.target, key.subject)
			return nil
		}
		if tx.Exec(`INSERT INTO target_warning (target, subject, message) VALUES ($1, $2, $3)
			ON CONFLICT (target, subject) DO UPDATE SET message = $3 WHERE target_warning.message <> $3`,
			key.target, key.subject, message) == 0 {
			return nil
		}
		details := struct {
			Note string `json:"note"`
		}{key.target + ": " + message}
		c.Outbox.Tell(tx, journal.Fact{Kind: "TARGET_WARNING", Subject: key.target, Details: details}, alert.Message{
			Topic: alert.Security, Title: "The " + key.subject + " of " + key.target + " needs attention", Path: "/targets",
			Facts: []alert.Fact{{Label: "Note", Value: message}},
		})
		return nil
	})
	if err != nil {
		return fmt.Errorf("store a warning: %w", err)
	}
	c.reported.Store(key, message)
	return nil
}

// Warnings returns what stands in the way of the configured targets' next rotations, each after its target's name.
func Warnings(r store.Reader) ([]string, error) {
	return store.All(r, store.Column[string], `SELECT target || ': ' || message FROM target_warning
		WHERE target IN (SELECT name FROM target WHERE config_digest <> '') ORDER BY target, subject`)
}
