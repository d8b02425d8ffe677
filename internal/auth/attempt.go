package auth

import (
	"context"
	"errors"

	"github.com/dungeonq/dungeonq/internal/journal"
	"github.com/dungeonq/dungeonq/internal/store"
)

// An attempt is one presentation of a proof.
type attempt struct {
	who         account // zero if the name is unknown
	proof       Proof
	source      string
	lane        *lane
	buckets     []bucket // the first is emptied by success
	codeBuckets []bucket // count only once the password is right
	failure     string   // the journal's word for it
}

type attemptDetails struct {
	Source string `json:"source,omitzero"`
	Method string `json:"method,omitzero"`
}

// try is the one place where a password is judged. If it holds, then runs in the
// transaction that uses up its one-time code.
func (p *People) try(ctx context.Context, a attempt, then func(tx *store.Tx, method string) error) error {
	if err := admit(p.db.Read(ctx), p.db.Now(), a.buckets...); err != nil {
		return err
	}
	return a.lane.run(ctx, func() error {
		if err := admit(p.db.Read(ctx), p.db.Now(), a.buckets...); err != nil {
			return err
		}
		right := passwordMatches(a.proof.Password, a.who.password)
		// Not the caller's context: hanging up must not make a guess free.
		return p.db.Update(context.WithoutCancel(ctx), func(tx *store.Tx) error {
			method, err := "", error(ErrFailed)
			if right {
				method, err = p.judge(tx, a)
			}
			if errors.Is(err, ErrFailed) {
				charge(tx, a.buckets...)
				journal.Append(tx, journal.Fact{Kind: a.failure, Subject: a.who.Name, Details: attemptDetails{Source: a.source}})
				return store.Keep(err)
			} else if err != nil {
				return err
			}
			tx.Exec(`DELETE FROM throttle WHERE bucket = $1`, a.buckets[0].name)
			return then(tx, method)
		})
	})
}

// judge checks the second factor, against the account as it is now: it may
// have changed while the password was being hashed.
func (p *People) judge(tx *store.Tx, a attempt) (method string, err error) {
	who, err := store.One(tx, (*account).columns,
		`SELECT `+accountColumns+` FROM member WHERE id = $1 AND password = $2`, a.who.ID, a.who.password)
	if err != nil {
		return "", store.Or(err, ErrFailed)
	}
	if !who.HasFactor() {
		return PasswordAlone, nil
	}
	if err := admit(tx, tx.Now, a.codeBuckets...); err != nil {
		return "", err
	}
	if method, err = p.useCode(tx, who, a.proof.OTP); errors.Is(err, ErrFailed) {
		charge(tx, a.codeBuckets...)
	}
	return "password+" + method, err
}
