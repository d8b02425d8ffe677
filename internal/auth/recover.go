package auth

import (
	"context"

	"github.com/dungeonq/dungeonq/internal/canon"
	"github.com/dungeonq/dungeonq/internal/secret"
	"github.com/dungeonq/dungeonq/internal/store"
)

// Recover gives a member who has lost everything a new password. Their factors,
// sessions and unused approvals die. Only someone on the host can call it.
func (p *People) Recover(ctx context.Context, _ Host, name string) (secret.Value, error) {
	g := p.Generate()
	err := p.db.Update(ctx, func(tx *store.Tx) error {
		m, err := store.One(tx, (*Member).columns,
			`SELECT `+memberColumns+` FROM member WHERE name = $1 AND password <> ''`, canon.Clip(normalName(name), 100))
		if err != nil {
			return store.Or(err, ErrNoMember.Saying("No member has that username."))
		}
		tx.Swap(`UPDATE member SET password = $1, password_tag = $2, totp = '', totp_pending = '', totp_step = 0 WHERE id = $3`,
			g.hash, g.tag, m.ID)
		tx.Exec(`DELETE FROM throttle WHERE bucket = $1`, "holder "+m.ID)
		forget(tx, m)
		p.distrust(tx, m, "host")
		p.changed(tx, "ACCOUNT_RECOVERED", m.Name, change{By: "host"})
		return nil
	})
	if err != nil {
		return secret.Value{}, err
	}
	return g.Password, nil
}

// Restored ends whatever may have been used up or revoked since a backup was taken.
func Restored(tx *store.Tx) {
	for _, table := range []string{"session", "motion", "recovery_code", "agent", "observer"} {
		tx.Exec(`DELETE FROM ` + table)
	}
	tx.Exec(`DELETE FROM member WHERE password = ''`)
	tx.Exec(`UPDATE member SET totp_pending = '', totp_step = CASE WHEN totp_step > $1 THEN totp_step ELSE $1 END`, stepAt(tx.Now))
}
