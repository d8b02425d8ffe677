package auth

import (
	"context"
	"time"

	"github.com/dungeonq/dungeonq/internal/secret"
	"github.com/dungeonq/dungeonq/internal/store"
)

// InvitationLife is how long an invitation can be accepted.
const InvitationLife = 48 * time.Hour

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
			return ErrSecondOwner.Saying(
				"A target needs two approvals, so invite them as an operator. Two Owners can then each change their role.")
		}
		tx.Exec(`DELETE FROM member WHERE name = $1 AND password = ''`, name)
		if reserved.MatchString(name) || tx.Exec(`INSERT INTO member (id, name, role, password, invitation, invited_by, invited_at)
			VALUES ($1, $2, $3, '', $4, $5, $6) ON CONFLICT DO NOTHING`,
			secret.ID("member"), name, string(role), token.Hash(), s.member.ID, tx.Millis()) == 0 {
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
			m.Invited = false
			if m.Role == Owner && twoDecide(tx) { // since it was made, a second Owner has joined
				m.Role = Operator
			}
			tx.Swap(`UPDATE member SET password = $1, invitation = '', role = $3 WHERE id = $2`, hash, m.ID, string(m.Role))
			p.changed(tx, "MEMBER_JOINED", m.Name, change{m.Name, m.Role})
		}
		return err
	})
	return m, err
}
