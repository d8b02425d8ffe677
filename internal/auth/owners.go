package auth

import (
	"github.com/dungeonq/dungeonq/internal/record"
	"github.com/dungeonq/dungeonq/internal/store"
)

// ErrSecondOwner means that a change is noted, and waits for another Owner to make it too.
var ErrSecondOwner = record.Refuse(record.Conflict, "SECOND_OWNER_REQUIRED",
	"A target needs two approvals, so who is an Owner is for two Owners to say. "+
		"This is noted; a different Owner must make the same change within 48 hours.")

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
	tx.Exec(`DELETE FROM motion WHERE member = $1`, m.ID)
	if n == 0 {
		tx.Exec(`INSERT INTO motion VALUES ($1, $2, $3, $4)`, m.ID, string(role), by.ID, tx.Millis())
		p.changed(tx, "OWNER_CHANGE_PROPOSED", m.Name, change{by.Name, role})
	}
	return n > 0
}
