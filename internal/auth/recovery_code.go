package auth

import (
	"context"
	"crypto/rand"

	"github.com/dungeonq/dungeonq/internal/secret"
	"github.com/dungeonq/dungeonq/internal/store"
)

const recoveryCodes = 10

// RenewRecoveryCodes replaces the member's recovery codes, and ends their other
// sessions, since one of those may have signed in with a code that was stolen.
func (p *People) RenewRecoveryCodes(ctx context.Context, s Session, proof Proof) (codes []secret.Value, err error) {
	err = p.prove(ctx, s, proof, "", func(tx *store.Tx, _ string) error {
		m, err := s.currentMember(tx)
		if err != nil {
			return err
		}
		if !m.HasFactor() {
			return ErrNoEnrolment.Saying("Recovery codes stand in for a second factor. Set one up first.")
		}
		codes = p.issueRecoveryCodes(tx, m)
		s.endOthers(tx)
		p.changed(tx, "RECOVERY_CODES_RENEWED", s.member.Name, change{By: s.member.Name})
		return nil
	})
	return codes, err
}

func (p *People) issueRecoveryCodes(tx *store.Tx, m Member) []secret.Value {
	tx.Exec(`DELETE FROM recovery_code WHERE member = $1`, m.ID)
	codes := make([]secret.Value, recoveryCodes)
	for i := range codes {
		t := rand.Text()
		codes[i] = secret.New(t[0:4] + "-" + t[4:8] + "-" + t[8:12] + "-" + t[12:16])
		tx.Exec(`INSERT INTO recovery_code VALUES ($1, $2)`, m.ID, p.recoveryHash(codes[i]))
	}
	return codes
}

func (p *People) recoveryHash(code secret.Value) string {
	return p.ring.Token("recovery code", normalCode(code)).Hash()
}
