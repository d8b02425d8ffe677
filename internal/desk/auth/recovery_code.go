package auth

import (
	"context"
	"crypto/rand"

	"github.com/dungeonq/dungeonq/internal/base/database"
	"github.com/dungeonq/dungeonq/internal/base/secret"
)

const recoveryCodeCount = 10

// RenewRecoveryCodes replaces the member's recovery codes, and ends their other sessions.
func (s *Service) RenewRecoveryCodes(ctx context.Context, session Session, proof Proof) ([]secret.Value, error) {
	var codes []secret.Value
	err := s.withProof(ctx, session, proof, noDigest, func(tx *database.Tx, _ method) error {
		member, err := session.currentMember(tx)
		if err != nil {
			return err
		}
		if !member.HasFactor() {
			return ErrNoEnrolment.Withf("Recovery codes are for when you lose your second factor, and you have none. Set one up first.")
		}
		codes = s.replaceRecoveryCodes(tx, member.ID)
		s.recordOwnChange(tx, session, recoveryCodesRenewed)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return codes, nil
}

// replaceRecoveryCodes gives a member a new set of codes. Only their keyed hashes are stored.
func (s *Service) replaceRecoveryCodes(tx *database.Tx, memberID string) []secret.Value {
	deleteRecoveryCodes(tx, memberID)
	codes := make([]secret.Value, recoveryCodeCount)
	for i := range codes {
		random := rand.Text()
		codes[i] = secret.New(random[0:4] + "-" + random[4:8] + "-" + random[8:12] + "-" + random[12:16])
		insertRecoveryCode(tx, memberID, s.hashRecoveryCode(codes[i]))
	}
	return codes
}

func (s *Service) hashRecoveryCode(code secret.Value) string {
	return s.ring.Token("recovery code", normalizeCode(code)).Hash()
}

func insertRecoveryCode(tx *database.Tx, memberID, hash string) {
	tx.Exec(`INSERT INTO recovery_code (member, hash) VALUES ($1, $2)`, memberID, hash)
}

// deleteRecoveryCode reports whether the member had the code.
func deleteRecoveryCode(tx *database.Tx, memberID, hash string) bool {
	return tx.Exec(`DELETE FROM recovery_code WHERE member = $1 AND hash = $2`, memberID, hash) == 1
}

func deleteRecoveryCodes(tx *database.Tx, memberID string) {
	tx.Exec(`DELETE FROM recovery_code WHERE member = $1`, memberID)
}

func deleteAllRecoveryCodes(tx *database.Tx) {
	tx.Exec(`DELETE FROM recovery_code`)
}
