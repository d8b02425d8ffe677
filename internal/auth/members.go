package auth

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/dungeonq/dungeonq/internal/journal"
	"github.com/dungeonq/dungeonq/internal/record"
	"github.com/dungeonq/dungeonq/internal/secret"
	"github.com/dungeonq/dungeonq/internal/store"
)

// InvitationLife is how long an invitation can be accepted.
const InvitationLife = 48 * time.Hour

// Refusals of a change to the members.
var (
	ErrNoMember   = record.Refuse(record.NotFound, "MEMBER_NOT_FOUND", "There is no such member. List the members to find them.")
	ErrLastOwner  = record.Refuse(record.Conflict, "LAST_OWNER", "There must always be an Owner. Make another one first.")
	ErrInvitation = record.Refuse(record.Unauthenticated, "INVITATION_INVALID", "This invitation was used, or has expired. Ask an Owner for a new one.")
	errNameTaken  = record.Refuse(record.Conflict, "USERNAME_TAKEN", "That username is taken. Choose another.")
	errName       = record.Refuse(record.Invalid, "USERNAME_INVALID", "A username is 1 to 64 letters, digits, dots, hyphens, underscores or @.")
	errRoleName   = record.Refuse(record.Invalid, "ROLE_INVALID", "A role is owner, operator or auditor.")
	errWeak       = record.Refuse(record.Invalid, "PASSWORD_INVALID", "A password is 12 to 256 characters.")
)

var (
	namePattern = regexp.MustCompile(`^[a-z0-9][a-z0-9._@-]{0,63}$`)
	reserved    = regexp.MustCompile(`^(contact|lab|host|member-.*)$`) // the journal's names for what no member did, and ids
)

// Members returns everyone, by name.
func Members(r store.Reader) ([]Member, error) {
	return store.All(r, (*Member).columns, `SELECT `+memberColumns+` FROM member ORDER BY name`)
}

// A change is the details of an event about an account.
type change struct {
	By   string `json:"by"`
	Role Role   `json:"role,omitzero"`
}

// changed records a change to how someone can get in.
func (p *People) changed(tx *store.Tx, kind, who string, c change) {
	if sequence := journal.Append(tx, journal.Fact{Kind: kind, Subject: who, Details: c}); p.Changed != nil {
		p.Changed(tx, sequence, kind, who, c.By)
	}
}

var errFactor = record.Refuse(record.Forbidden, "SECOND_FACTOR_REQUIRED", "Another Owner has a second factor, so this takes one. Set yours up on your account page.")

// administer runs fn once an Owner has proved themselves again.
func (p *People) administer(ctx context.Context, s Session, proof Proof, fn func(*store.Tx) error) error {
	return p.prove(ctx, s, proof, "", func(tx *store.Tx, method string) error {
		if _, err := s.Authorize(tx, Decide); err != nil {
			return err
		}
		all, err := Members(tx)
		if err != nil || method == PasswordAlone && slices.ContainsFunc(all, func(m Member) bool { return m.Role == Owner && m.HasFactor() }) {
			return cmp.Or(err, error(errFactor))
		}
		return fn(tx)
	})
}

// Invite makes a member who cannot sign in until they accept, and returns the
// token to accept with. Inviting them again before then replaces it.
func (p *People) Invite(ctx context.Context, s Session, proof Proof, name string, role Role) (secret.Value, error) {
	if name = normalName(name); !namePattern.MatchString(name) {
		return secret.Value{}, errName
	} else if rights[role] == nil {
		return secret.Value{}, errRoleName
	}
	token := secret.Token()
	err := p.administer(ctx, s, proof, func(tx *store.Tx) error {
		if role == Owner && twoDecide(tx) {
			return ErrSecondOwner.Saying("A target needs two approvals, so invite them as an operator. Two Owners can then each change their role.")
		}
		tx.Exec(`DELETE FROM member WHERE name = $1 AND password = ''`, name)
		if reserved.MatchString(name) || tx.Exec(`INSERT INTO member (id, name, role, password, invitation, invited_by, invited_at)
			VALUES ($1, $2, $3, '', $4, $5, $6) ON CONFLICT DO NOTHING`, secret.ID("member"), name, string(role), token.Hash(), s.member.ID, tx.Millis()) == 0 {
			return errNameTaken
		}
		p.changed(tx, "MEMBER_INVITED", name, change{s.member.Name, role})
		return nil
	})
	if err != nil {
		return secret.Value{}, err
	}
	return token, nil
}

// Accept uses up an invitation, and sets the member's password.
func (p *People) Accept(ctx context.Context, token, password secret.Value) (Member, error) {
	invited := func(r store.Reader) (Member, error) {
		m, err := store.One(r, (*Member).columns, `SELECT `+memberColumns+` FROM member WHERE invitation = $1 AND invited_at > $2`,
			token.Hash(), p.db.Now().Add(-InvitationLife).UnixMilli())
		return m, store.Or(err, ErrInvitation)
	}
	if _, err := invited(p.db.Read(ctx)); err != nil { // before the slow hash, which a stranger may not cause
		return Member{}, err
	}
	hash, err := p.choose(ctx, password)
	if err != nil {
		return Member{}, err
	}
	var m Member
	err = p.db.Update(ctx, func(tx *store.Tx) (err error) {
		if m, err = invited(tx); err == nil {
			if m.Invited = false; m.Role == Owner && twoDecide(tx) { // since it was made, a second Owner has joined
				m.Role = Operator
			}
			tx.Swap(`UPDATE member SET password = $1, invitation = '', role = $3 WHERE id = $2`, hash, m.ID, string(m.Role))
			p.changed(tx, "MEMBER_JOINED", m.Name, change{m.Name, m.Role})
		}
		return err
	})
	return m, err
}

// choose hashes a password that a person chose. They have proved nothing yet, so it waits where no approval does.
func (p *People) choose(ctx context.Context, password secret.Value) (hash string, err error) {
	if n := utf8.RuneCountInString(password.Reveal()); n < 12 || n > 256 {
		return "", errWeak
	}
	err = p.strangers.run(ctx, func() error { hash = hashPassword(password); return nil })
	return hash, err
}

// ChangePassword also ends the member's other sessions.
func (p *People) ChangePassword(ctx context.Context, s Session, proof Proof, password secret.Value) error {
	hash, err := p.choose(ctx, password)
	if err != nil {
		return err
	}
	return p.prove(ctx, s, proof, "", func(tx *store.Tx, _ string) error {
		tx.Swap(`UPDATE member SET password = $1, password_tag = '' WHERE id = $2`, hash, s.member.ID)
		tx.Exec(`DELETE FROM session WHERE member = $1 AND hash <> $2`, s.member.ID, s.hash)
		p.changed(tx, "PASSWORD_CHANGED", s.member.Name, change{By: s.member.Name})
		return nil
	})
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
		p.distrust(tx, m)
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

// distrust undoes what an Owner set going that has not yet happened.
func (p *People) distrust(tx *store.Tx, m Member) {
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
