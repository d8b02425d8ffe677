package auth

import (
	"context"

	"github.com/dungeonq/dungeonq/internal/base/database"
	"github.com/dungeonq/dungeonq/internal/base/secret"
	"github.com/dungeonq/dungeonq/internal/base/text"
)

// Recover gives a member who has lost their credentials a new password, and returns it. The account may
// have been stolen, so its sessions and second factors end, and so does everything that it granted to
// others. The Host argument shows that only a command on the server's machine may call this.
func (s *Service) Recover(ctx context.Context, _ Host, name string) (secret.Value, error) {
	errUnknown := ErrNoMember.Withf("No member has that username.")
	generated := s.GeneratePassword()
	err := s.db.Update(ctx, func(tx *database.Tx) error {
		lost, err := accountByName(tx, text.Clip(normalizeName(name), maxLookupLength))
		if err != nil {
			return database.IfNoRow(err, errUnknown)
		}
		if lost.Status != Active {
			return errUnknown
		}
		updatePassword(tx, lost.ID, generated.hash, generated.tag)
		replaceTOTP(tx, lost.ID, "", 0)
		deleteSessionsAndFactors(tx, lost.ID)
		resetThrottle(tx, accountThrottle(lost.ID))
		s.revokeGrantsBy(tx, lost.Member, hostName)
		s.recordChange(tx, accountRecovered, lost.Name, changeDetails{By: hostName})
		return nil
	})
	if err != nil {
		return secret.Value{}, err
	}
	return generated.Password, nil
}
