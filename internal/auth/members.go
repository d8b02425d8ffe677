package auth

import (
	"context"
	"regexp"

	"github.com/dungeonq/dungeonq/internal/record"
	"github.com/dungeonq/dungeonq/internal/store"
)

// Refusals of a change to the members.
var (
	ErrNoMember   = record.Refuse(record.NotFound, "MEMBER_NOT_FOUND", "There is no such member. List the members to find them.")
	ErrLastOwner  = record.Refuse(record.Conflict, "LAST_OWNER", "There must always be an Owner. Make another one first.")
	ErrInvitation = record.Refuse(record.Unauthenticated, "INVITATION_INVALID",
		"This invitation was used, or has expired. Ask an Owner for a new one.")
	errNameTaken = record.Refuse(record.Conflict, "USERNAME_TAKEN", "That username is taken. Choose another.")
	errName      = record.Refuse(record.Invalid, "USERNAME_INVALID",
		"A username is 1 to 64 letters, digits, dots, hyphens, underscores or @.")
	errRoleName = record.Refuse(record.Invalid, "ROLE_INVALID", "A role is owner, operator or auditor.")
	errWeak     = record.Refuse(record.Invalid, "PASSWORD_INVALID", "A password is 12 to 256 characters.")
)

var (
	namePattern = regexp.MustCompile(`^[a-z0-9][a-z0-9._@-]{0,63}$`)
	reserved    = regexp.MustCompile(`^(contact|lab|host|member-.*)$`) // the journal's names for what no member did, and ids
)

// Members returns everyone, by name.
func Members(r store.Reader) ([]Member, error) {
	return store.All(r, (*Member).columns, `SELECT `+memberColumns+` FROM member ORDER BY name`)
}

// SetRole changes a member's role.
func (p *People) SetRole(ctx context.Context, s Session, proof Proof, id string, role Role) error {
	if rights[role] == nil {
		return errRoleName
	}
	return p.administer(ctx, s, proof, func(tx *store.Tx) error { return p.assign(tx, s, id, role) })
}

// Remove ends a membership.
func (p *People) Remove(ctx context.Context, s Session, proof Proof, id string) error {
	return p.administer(ctx, s, proof, func(tx *store.Tx) error { return p.assign(tx, s, id, "") })
}

// assign gives a member a role, or with none removes them.
func (p *People) assign(tx *store.Tx, s Session, id string, role Role) error {
	m, err := store.One(tx, (*Member).columns, `SELECT `+memberColumns+` FROM member WHERE id = $1 OR name = $1`, id)
	if err != nil || m.Role == role {
		return store.Or(err, ErrNoMember)
	}
	if m.Invited && role != "" {
		return ErrNoMember.Saying("%s has not joined yet. Invite them again, with the new role.", m.Name)
	}
	if m.Role == Owner && !m.Invited && owners(tx) == 1 {
		return ErrLastOwner
	}
	if (m.Role == Owner || role == Owner) && !m.Invited && twoDecide(tx) && !p.seconded(tx, s.member, m, role) {
		return store.Keep(ErrSecondOwner)
	}
	if m.Role == Owner {
		p.distrust(tx, m, s.member.Name)
	}
	if role != "" {
		tx.Swap(`UPDATE member SET role = $1 WHERE id = $2`, string(role), m.ID)
		p.changed(tx, "MEMBER_ROLE_CHANGED", m.Name, change{s.member.Name, role})
		return nil
	}
	forget(tx, m)
	tx.Swap(`DELETE FROM member WHERE id = $1`, m.ID)
	p.changed(tx, "MEMBER_REMOVED", m.Name, change{By: s.member.Name})
	return nil
}

// distrust undoes what an Owner set going that has not yet happened, and revokes the tokens that they saw.
func (p *People) distrust(tx *store.Tx, m Member, by string) {
	tokens, err := store.All(tx, store.Column[string], `SELECT name FROM agent WHERE issued_by = $1 ORDER BY name`, m.Name)
	tx.Fail(err)
	for _, name := range tokens {
		p.revoke(tx, name, by)
	}
	tx.Exec(`DELETE FROM member WHERE password = '' AND invited_by = $1`, m.ID)
	tx.Exec(`DELETE FROM motion WHERE moved_by = $1`, m.ID)
	if p.Distrusted != nil {
		p.Distrusted(tx, m.ID)
	}
}

// forget ends a member's sessions, passkeys and recovery codes.
func forget(tx *store.Tx, m Member) {
	tx.Exec(`DELETE FROM session WHERE member = $1`, m.ID)
	tx.Exec(`DELETE FROM passkey WHERE member = $1`, m.ID)
	tx.Exec(`DELETE FROM recovery_code WHERE member = $1`, m.ID)
}
