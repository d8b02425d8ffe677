package auth

import (
	"context"

	"github.com/dungeonq/dungeonq/internal/canon"
	"github.com/dungeonq/dungeonq/internal/record"
	"github.com/dungeonq/dungeonq/internal/secret"
	"github.com/dungeonq/dungeonq/internal/store"
)

// ErrSecondOwner means that a change is noted, and waits for another Owner to make it too.
var ErrSecondOwner = record.Refuse(record.Conflict, "SECOND_OWNER_REQUIRED",
	"A target needs two approvals, so who is an Owner is for two Owners to say. This is noted; a different Owner must make the same change within 48 hours.")

func owners(tx *store.Tx) int {
	n, err := store.Value[int](tx, `SELECT count(*) FROM member WHERE role = 'owner' AND password <> ''`)
	tx.Fail(err)
	return n
}

// twoDecide reports whether one Owner could otherwise get two approvals by making, or replacing, the other.
func twoDecide(tx *store.Tx) bool {
	n, err := store.Value[int](tx, `SELECT count(*) FROM target WHERE approvals > 1 AND config_digest <> ''`)
	tx.Fail(err)
	return n > 0 && owners(tx) > 1
}

// seconded notes an Owner's wish to give m a role, and reports whether another Owner has the same.
func (p *People) seconded(tx *store.Tx, by, m Member, role Role) bool {
	n, err := store.Value[int](tx, `SELECT count(*) FROM motion JOIN member ON member.id = motion.moved_by
		WHERE motion.member = $1 AND motion.role = $2 AND moved_by <> $3 AND member.role = 'owner' AND moved_at > $4`,
		m.ID, string(role), by.ID, tx.Now.Add(-InvitationLife).UnixMilli())
	tx.Fail(err)
	if tx.Exec(`DELETE FROM motion WHERE member = $1`, m.ID); n == 0 {
		tx.Exec(`INSERT INTO motion VALUES ($1, $2, $3, $4)`, m.ID, string(role), by.ID, tx.Millis())
		p.changed(tx, "OWNER_CHANGE_PROPOSED", m.Name, change{by.Name, role})
	}
	return n > 0
}

// Recover gives a member who has lost everything a new password. Their factors,
// sessions and unused approvals die. Only someone on the host can call it.
func (p *People) Recover(ctx context.Context, _ Host, name string) (secret.Value, error) {
	g := p.Generate()
	err := p.db.Update(ctx, func(tx *store.Tx) error {
		m, err := store.One(tx, (*Member).columns, `SELECT `+memberColumns+` FROM member WHERE name = $1 AND password <> ''`, canon.Clip(normalName(name), 100))
		if err != nil {
			return store.Or(err, ErrNoMember.Saying("No member has that username."))
		}
		tx.Swap(`UPDATE member SET password = $1, password_tag = $2, totp = '', totp_pending = '', totp_step = 0 WHERE id = $3`, g.hash, g.tag, m.ID)
		tx.Exec(`DELETE FROM throttle WHERE bucket = $1`, "holder "+m.ID)
		forget(tx, m)
		p.distrust(tx, m)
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
	tx.Exec(`UPDATE member SET totp_pending = '', totp_step = $1`, tx.Now.Unix()/30)
}
