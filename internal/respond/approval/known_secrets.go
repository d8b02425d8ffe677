package approval

import (
	"context"

	"github.com/dungeonq/dungeonq/internal/base/database"
	"github.com/dungeonq/dungeonq/internal/base/secret"
	"github.com/dungeonq/dungeonq/internal/respond/target"
)

// fingerprint returns a hash of a secret. It is keyed, so that someone who has only the database cannot test guesses against it.
func (s *Service) fingerprint(value secret.Value) string {
	return s.ring.Token("fingerprint", value.Reveal()).Hash()
}

// KnownSecrets returns the set of values that have been seen to work as the named target's secret.
func (s *Service) KnownSecrets(name string) target.KnownSecrets {
	return knownSecrets{service: s, target: name}
}

// knownSecrets is a [target.KnownSecrets] that stores only fingerprints.
type knownSecrets struct {
	service *Service
	target  string
}

func (k knownSecrets) Contains(ctx context.Context, value secret.Value) (bool, error) {
	return isKnownSecret(k.service.db.Read(ctx), k.target, k.service.fingerprint(value))
}

func (k knownSecrets) Add(ctx context.Context, value secret.Value) error {
	return k.service.db.Update(ctx, func(tx *database.Tx) error {
		addKnownSecret(tx, k.target, k.service.fingerprint(value))
		return nil
	})
}
