package auth

import (
	"context"
	"time"

	"github.com/dungeonq/dungeonq/internal/journal"
	"github.com/dungeonq/dungeonq/internal/secret"
	"github.com/dungeonq/dungeonq/internal/store"
)

// How long a session lasts.
const (
	IdleLife     = 30 * time.Minute
	AbsoluteLife = 12 * time.Hour
)

// A Session is a signed-in member. The zero Session holds no right.
type Session struct {
	member Member
	hash   string
	source string // the address of the present request, for the journal
}

// From returns the session as used from this address.
func (s Session) From(source string) Session {
	s.source = source
	return s
}

// Member is who signed in, as they were when the session was looked up.
func (s Session) Member() Member { return s.member }

// currentMember is who signed in, as they are in this transaction. A check that guards a
// write uses it, since [Session.Member] may be out of date by then.
func (s Session) currentMember(tx *store.Tx) (Member, error) {
	m, err := store.One(tx, (*Member).columns, `SELECT `+memberColumns+` FROM member WHERE id = $1`, s.member.ID)
	return m, store.Or(err, ErrSignIn)
}

// Authorize implements [Caller].
func (s Session) Authorize(r store.Reader, right Right) (string, error) {
	role, err := store.Value[Role](r, `SELECT role FROM session JOIN member ON member.id = session.member WHERE hash = $1`, s.hash)
	if err != nil {
		return "", store.Or(err, ErrSignIn)
	}
	if !role.May(right) {
		return "", ErrRole
	}
	return s.member.Name, nil
}

func startSession(tx *store.Tx, m Member, token secret.Value) {
	tx.Exec(`DELETE FROM session WHERE created_at <= $1 OR seen_at <= $2`,
		tx.Now.Add(-AbsoluteLife).UnixMilli(), tx.Now.Add(-IdleLife).UnixMilli())
	tx.Exec(`INSERT INTO session (hash, member, created_at, seen_at) VALUES ($1, $2, $3, $3)`, token.Hash(), m.ID, tx.Millis())
}

// Session returns the live session that token names. Only an active request
// postpones idle expiry; a page that refreshes itself does not.
func (p *People) Session(ctx context.Context, token secret.Value, active bool) (Session, error) {
	type row struct {
		account
		created, seen int64
	}
	s, err := store.One(p.db.Read(ctx), func(s *row) []any { return append(s.columns(), &s.created, &s.seen) },
		`SELECT `+accountColumns+`, created_at, seen_at FROM session JOIN member ON member.id = session.member WHERE hash = $1`,
		token.Hash())
	if err != nil {
		return Session{}, store.Or(err, ErrSignIn)
	}
	now := p.db.Now()
	idle := now.Sub(time.UnixMilli(s.seen))
	if idle >= IdleLife || idle < -IdleLife || now.Sub(time.UnixMilli(s.created)) >= AbsoluteLife {
		// Deleted, so that a clock put back cannot revive it. It is refused either way.
		_ = p.db.Update(ctx, func(tx *store.Tx) error { tx.Exec(`DELETE FROM session WHERE hash = $1`, token.Hash()); return nil })
		return Session{}, ErrSignIn
	}
	if active && idle > 10*time.Second {
		// If this fails the session only ends sooner, and the desk can still be read.
		_ = p.db.Update(ctx, func(tx *store.Tx) error {
			tx.Exec(`UPDATE session SET seen_at = $1 WHERE hash = $2`, tx.Millis(), token.Hash())
			return nil
		})
	}
	return Session{member: s.Member, hash: token.Hash()}, nil
}

// endOthers ends the member's other sessions, as any change to how they get in should.
func (s Session) endOthers(tx *store.Tx) {
	tx.Exec(`DELETE FROM session WHERE member = $1 AND hash <> $2`, s.member.ID, s.hash)
}

// Logout ends the session.
func (p *People) Logout(ctx context.Context, s Session) error {
	return p.db.Update(ctx, func(tx *store.Tx) error {
		if tx.Exec(`DELETE FROM session WHERE hash = $1`, s.hash) == 1 {
			journal.Append(tx, journal.Fact{Kind: "LOGOUT", Subject: s.member.Name})
		}
		return nil
	})
}
