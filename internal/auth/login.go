package auth

import (
	"context"
	"crypto/rand"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/dungeonq/dungeonq/internal/canon"
	"github.com/dungeonq/dungeonq/internal/journal"
	"github.com/dungeonq/dungeonq/internal/secret"
	"github.com/dungeonq/dungeonq/internal/store"
)

// A Proof is what a person presents.
type Proof struct {
	Password secret.Value `json:"password"`
	OTP      secret.Value `json:"otp"` // a TOTP code or a recovery code
	// Passkey is an answer to a [Challenge], which stands for both.
	Passkey jsontext.Value `json:"passkey"`
}

// How someone authenticated, apart from a password with a code.
const (
	PasswordAlone = "password"
	byPasskey     = "passkey"
)

// A Login is an attempt to sign in.
type Login struct {
	Username string
	Proof    Proof
	Source   string
	Device   secret.Value // from an earlier [Grant], if any
}

// A Grant is what a browser keeps after signing in.
type Grant struct {
	Member  Member
	Session secret.Value
	Device  secret.Value // gives no access; its failures are counted apart from strangers'
}

// Login starts a session.
func (p *People) Login(ctx context.Context, l Login) (Grant, error) {
	if l.Proof.Passkey != nil { // which cannot be guessed, and so is checked however many have failed
		grant := Grant{Session: secret.Token(), Device: l.Device}
		err := p.assert(ctx, loginFailed, Session{source: l.Source}, "", l.Proof.Passkey, func(tx *store.Tx, m Member) error {
			grant.Member = m
			signIn(tx, grant, l.Source, byPasskey)
			return nil
		})
		if err != nil {
			return Grant{}, err
		}
		return grant, nil
	}
	name := canon.Clip(normalName(l.Username), 100)
	who, err := store.One(p.db.Read(ctx), (*account).columns, `SELECT `+accountColumns+` FROM member WHERE name = $1`, name)
	if err := store.Or(err, nil); err != nil {
		return Grant{}, err
	}
	// Whoever has the password may not guess codes from many addresses.
	holder := bucket{"holder " + who.ID, 5}
	a := attempt{who: who, proof: l.Proof, source: l.Source, lane: p.known, failure: loginFailed}
	nonce, _, _ := strings.Cut(l.Device.Reveal(), ".")
	switch {
	case who.ID != "" && l.Device.Equal(p.device(who, nonce)):
		a.buckets = []bucket{{"device " + nonce, 5}}
	case secret.New(p.tag(l.Proof.Password)).Equal(secret.New(who.passwordTag)):
		a.buckets = []bucket{holder}
	default:
		from := network(l.Source)
		a.lane, a.codeBuckets = p.strangers, []bucket{holder}
		a.buckets = []bucket{{"name " + from + " " + canon.Sum([]byte(name)), 5}, {"source " + from, 30}}
	}
	grant := Grant{Member: who.Member, Session: secret.Token(), Device: p.device(who, rand.Text())}
	err = p.try(ctx, a, func(tx *store.Tx, method string) error {
		signIn(tx, grant, l.Source, method)
		return nil
	})
	if err != nil {
		return Grant{}, err
	}
	return grant, nil
}

func signIn(tx *store.Tx, g Grant, source, method string) {
	startSession(tx, g.Member, g.Session)
	journal.Append(tx,
		journal.Fact{Kind: "LOGIN_SUCCEEDED", Subject: g.Member.Name, Details: attemptDetails{Source: source, Method: method}})
}

// device marks a browser as having signed in. A new password forgets them all.
func (p *People) device(who account, nonce string) secret.Value {
	return secret.New(nonce + "." + p.ring.Token("device", who.ID+" "+who.password+" "+nonce).Reveal())
}
