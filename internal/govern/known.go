package govern

import (
	"context"

	"github.com/dungeonq/dungeonq/internal/secret"
	"github.com/dungeonq/dungeonq/internal/store"
	"github.com/dungeonq/dungeonq/internal/target"
)

// fingerprint is keyed, so that someone with only the database cannot test guesses against it.
func (c *Control) fingerprint(value secret.Value) string {
	return c.Ring.Token("fingerprint", value.Reveal()).Hash()
}

// KnownSecrets returns the values that have been seen to work as the named target's secret.
func (c *Control) KnownSecrets(name string) target.KnownSecrets { return knownSecrets{c, name} }

type knownSecrets struct {
	control *Control
	target  string
}

func (k knownSecrets) Contains(ctx context.Context, value secret.Value) (bool, error) {
	return store.Value[bool](k.control.DB.Read(ctx),
		`SELECT EXISTS (SELECT 1 FROM known_secret WHERE target = $1 AND fingerprint = $2)`, k.target, k.control.fingerprint(value))
}

func (k knownSecrets) Add(ctx context.Context, value secret.Value) error {
	return k.control.DB.Update(ctx, func(tx *store.Tx) error {
		tx.Exec(`INSERT INTO known_secret (target, fingerprint) VALUES ($1, $2) ON CONFLICT DO NOTHING`,
			k.target, k.control.fingerprint(value))
		return nil
	})
}
