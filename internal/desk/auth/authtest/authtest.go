// Package authtest gives tests signed-in members without the cost of a real password hash.
//
// A stored hash states its own cost. This package writes members whose hashes are cheap straight into
// the test's database, and then signs them in through the ordinary code. Package auth therefore has
// no setting that lowers the cost, and nothing here is part of the program.
package authtest

import (
	"encoding/base64"
	"fmt"
	"testing"

	"github.com/pquerna/otp/totp"
	"golang.org/x/crypto/argon2"

	"github.com/dungeonq/dungeonq/internal/base/database"
	"github.com/dungeonq/dungeonq/internal/base/secret"
	"github.com/dungeonq/dungeonq/internal/base/testkit"
	"github.com/dungeonq/dungeonq/internal/desk/auth"
)

// Password is the password of every member that [SignIn] adds.
const Password = "a password for tests"

// A Member is a signed-in member.
type Member struct {
	Session auth.Session
	Token   secret.Value // the value of the session's cookie

	t             testing.TB
	db            *database.DB
	service       *auth.Service
	recoveryCodes []secret.Value // those that are still unused
}

// SignIn adds a member who has only a password, and signs them in. The database must be the
// service's, and must hold an installation (see journal.Install).
func SignIn(t testing.TB, db *database.DB, service *auth.Service, name string, role auth.Role) *Member {
	t.Helper()
	testkit.Write(t, db, func(tx *database.Tx) {
		tx.ExecOne(`INSERT INTO member (id, name, role, status, password) VALUES ($1, $2, $3, 'active', $4)`,
			secret.ID("member"), name, string(role), cheapHash())
	})
	m := &Member{t: t, db: db, service: service}
	grant, err := service.Login(t.Context(), auth.Login{Username: name, Proof: m.Proof()})
	m.check("sign in", err)
	m.Token = grant.Session
	m.Session, err = service.Session(t.Context(), grant.Session, true)
	m.check("look up the session", err)
	return m
}

// cheapHash hashes [Password] at the lowest cost that Argon2 allows.
func cheapHash() string {
	salt := []byte("a salt for tests")
	key := argon2.IDKey([]byte(Password), salt, 1, 8, 1, 32)
	encode := base64.RawStdEncoding.EncodeToString
	return fmt.Sprintf("$argon2id$v=19$m=8,t=1,p=1$%s$%s", encode(salt), encode(key))
}

// AddSecondFactor sets up an authenticator app for the member. Their proofs are then of [auth.MultiFactor] assurance.
func (m *Member) AddSecondFactor() {
	m.t.Helper()
	enrolment, err := m.service.EnrolTOTP(m.t.Context(), m.Session, m.Proof())
	m.check("start to set up an authenticator", err)
	code, err := totp.GenerateCode(enrolment.Secret.Reveal(), m.db.Now())
	m.check("make a one-time code", err)
	m.recoveryCodes, err = m.service.ConfirmTOTP(m.t.Context(), m.Session, secret.New(code))
	m.check("confirm the authenticator", err)
}

// Proof returns a proof that is valid once. For a member with a second factor it holds a recovery
// code, because unlike an authenticator's code that works without moving the clock.
func (m *Member) Proof() auth.Proof {
	m.t.Helper()
	proof := auth.Proof{Password: secret.New(Password)}
	if len(m.recoveryCodes) == 1 {
		proof.OTP = m.recoveryCodes[0]
		renewed, err := m.service.RenewRecoveryCodes(m.t.Context(), m.Session, proof)
		m.check("renew the recovery codes", err)
		m.recoveryCodes = renewed
	}
	if len(m.recoveryCodes) > 0 {
		proof.OTP = m.recoveryCodes[0]
		m.recoveryCodes = m.recoveryCodes[1:]
	}
	return proof
}

// Fresh authenticates the member again, for the manifest with this digest.
func (m *Member) Fresh(digest string) auth.Fresh {
	m.t.Helper()
	fresh, err := m.service.Reauthenticate(m.t.Context(), m.Session, m.Proof(), digest)
	m.check("authenticate again", err)
	return fresh
}

func (m *Member) check(operation string, err error) {
	m.t.Helper()
	if err != nil {
		m.t.Fatalf("%s: %v", operation, err)
	}
}

// Collaborators is an [auth.Collaborators] for an installation that has no alerts, targets or Observers.
type Collaborators struct{}

// AnnounceChange does nothing.
func (Collaborators) AnnounceChange(*database.Tx, auth.AccessChange) {}

// CancelApprovalsBy does nothing.
func (Collaborators) CancelApprovalsBy(*database.Tx, string) {}

// NeedsTwoApprovals returns false.
func (Collaborators) NeedsTwoApprovals(database.Reader) (bool, error) { return false, nil }

// ForgetObserver does nothing.
func (Collaborators) ForgetObserver(*database.Tx, string) {}
