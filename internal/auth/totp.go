package auth

import (
	"context"
	"strings"
	"time"

	"github.com/pquerna/otp/hotp"
	"github.com/pquerna/otp/totp"

	"github.com/dungeonq/dungeonq/internal/record"
	"github.com/dungeonq/dungeonq/internal/secret"
	"github.com/dungeonq/dungeonq/internal/store"
)

// ErrNoEnrolment refuses a confirmation that has nothing to confirm.
var ErrNoEnrolment = record.Refuse(record.Conflict, "TOTP_NOT_STARTED", "Start setting up an authenticator first, in this session.")

// An Enrolment is what an authenticator app needs. It is shown once.
type Enrolment struct{ Secret, URI secret.Value }

// EnrolTOTP starts to set up an authenticator. Any present one stays in force
// until [People.ConfirmTOTP].
func (p *People) EnrolTOTP(ctx context.Context, s Session, proof Proof) (Enrolment, error) {
	key, err := totp.Generate(totp.GenerateOpts{Issuer: "DungeonQ", AccountName: s.member.Name})
	if err != nil {
		return Enrolment{}, err
	}
	e := Enrolment{Secret: secret.New(key.Secret()), URI: secret.New(key.URL())}
	err = p.prove(ctx, s, proof, "", func(tx *store.Tx, _ string) error {
		tx.Swap(`UPDATE member SET totp_pending = $1 WHERE id = $2`, p.ring.Seal("enrolment "+s.hash, e.Secret), s.member.ID)
		return nil
	})
	if err != nil {
		return Enrolment{}, err
	}
	return e, nil
}

// ConfirmTOTP puts the new authenticator in force, ends the member's other
// sessions, and returns new recovery codes.
func (p *People) ConfirmTOTP(ctx context.Context, s Session, code secret.Value) ([]secret.Value, error) {
	var codes []secret.Value
	err := As(ctx, p.db, s, Read, func(tx *store.Tx, _ string) error {
		if err := admit(tx, tx.Now, s.bucket()); err != nil {
			return err
		}
		sealed, err := store.Value[string](tx, `SELECT totp_pending FROM member WHERE id = $1`, s.member.ID)
		if err != nil {
			return err
		}
		key, err := p.ring.Unseal("enrolment "+s.hash, sealed)
		if err != nil {
			return ErrNoEnrolment
		}
		step, ok := matchTOTP(key, code, tx.Now)
		if !ok {
			failure{kind: enrolmentFailed, username: s.member.Name, source: s.source, reason: wrongCode}.record(tx, s.bucket())
			return store.Keep(ErrFailed.Saying("That code is not right. Check the clock on your device, and try the next code."))
		}
		tx.Swap(`UPDATE member SET totp = $1, totp_pending = '', totp_step = $2 WHERE id = $3`,
			p.ring.Seal("totp "+s.member.ID, key), step, s.member.ID)
		s.endOthers(tx)
		codes = p.issueRecoveryCodes(tx, s.member)
		p.changed(tx, "TOTP_ENROLLED", s.member.Name, change{By: s.member.Name})
		return nil
	})
	return codes, err
}

// normalCode drops the spaces and hyphens that people type or paste.
func normalCode(code secret.Value) string {
	return strings.ToUpper(strings.Join(strings.Fields(strings.ReplaceAll(code.Reveal(), "-", "")), ""))
}

// useCode spends a TOTP or recovery code. RFC 6238 forbids accepting a code
// twice, so the last accepted step is kept. If the code does not hold, the error is a [reason].
func (p *People) useCode(tx *store.Tx, who account, code secret.Value) (method string, err error) {
	key, err := p.ring.Unseal("totp "+who.ID, who.totp)
	if err != nil && who.TOTP {
		return "", err
	}
	if normalCode(code) == "" {
		return "", missingCode
	}
	if step, ok := matchTOTP(key, code, tx.Now); ok && who.TOTP {
		if tx.Exec(`UPDATE member SET totp_step = $1 WHERE id = $2 AND totp_step < $1`, step, who.ID) == 0 {
			return "", codeAlreadyUsed
		}
		return "totp", nil
	}
	if tx.Exec(`DELETE FROM recovery_code WHERE member = $1 AND hash = $2`, who.ID, p.recoveryHash(code)) == 1 {
		return "recovery-code", nil
	}
	return "", wrongCode
}

func stepAt(now time.Time) int64 { return now.Unix() / 30 }

// matchTOTP returns the step, within one of now, whose code this is.
func matchTOTP(key, code secret.Value, now time.Time) (step int64, ok bool) {
	for step = stepAt(now) + 1; step >= stepAt(now)-1; step-- {
		if hotp.Validate(normalCode(code), uint64(step), key.Reveal()) {
			return step, true
		}
	}
	return 0, false
}
