package auth

import (
	"strings"

	"github.com/dungeonq/dungeonq/internal/journal"
	"github.com/dungeonq/dungeonq/internal/secret"
	"github.com/dungeonq/dungeonq/internal/store"
)

// A Member is a person who can sign in.
type Member struct {
	ID       string `json:"id"`
	Name     string `json:"username"`
	Role     Role   `json:"role"`
	TOTP     bool   `json:"totp"`
	Passkeys int    `json:"passkeys"`
	Invited  bool   `json:"invited"` // and has yet to accept
}

const memberColumns = `id, name, role, totp <> '', password = '', (SELECT count(*) FROM passkey WHERE passkey.member = member.id)`

func (m *Member) columns() []any {
	return []any{&m.ID, &m.Name, &m.Role, &m.TOTP, &m.Invited, &m.Passkeys}
}

// HasFactor reports whether the member has more than a password.
func (m Member) HasFactor() bool { return m.TOTP || m.Passkeys > 0 }

// account is a member with what proves them.
type account struct {
	Member
	password, passwordTag, totp string
}

const accountColumns = memberColumns + `, password, password_tag, totp`

func (a *account) columns() []any {
	return append(a.Member.columns(), &a.password, &a.passwordTag, &a.totp)
}

// normalName undoes what phone keyboards do to a name.
func normalName(name string) string { return strings.ToLower(strings.TrimSpace(name)) }

// Found makes an installation's first Owner.
func Found(tx *store.Tx, name string, g Generated) {
	tx.Swap(`INSERT INTO member (id, name, role, password, password_tag)
		SELECT $1, $2, 'owner', $3, $4 WHERE NOT EXISTS (SELECT 1 FROM member)`,
		secret.ID("member"), name, g.hash, g.tag)
	journal.Append(tx, journal.Fact{Kind: "OWNER_CREATED", Subject: name})
}
