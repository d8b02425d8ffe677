package auth

import (
	"context"
	"errors"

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
	failure     string   // the kind of event that a failure is journaled as
}

type attemptDetails struct {
	Source string `json:"source,omitzero"`
	Method string `json:"method,omitzero"` // of a success
	Reason reason `json:"reason,omitzero"` // of a failure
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
			method, err := p.judge(tx, a, right)
			if why, failed := errors.AsType[reason](err); failed {
				failure{kind: a.failure, username: a.who.Name, source: a.source, reason: why}.record(tx, a.buckets...)
				if errors.Is(err, ErrThrottled) {
					return store.Keep(err) // the caller sees only the refusal in it, which says how long to wait
				}
				return store.Keep(ErrFailed)
			}
			if err != nil {
				return err
			}
			tx.Exec(`DELETE FROM throttle WHERE bucket = $1`, a.buckets[0].name)
			return then(tx, method)
		})
	})
}

// judge returns how the attempt authenticates, or a [reason] why it does not. It looks at the
// account as it is now, which may have changed while the password was being hashed.
func (p *People) judge(tx *store.Tx, a attempt, rightPassword bool) (method string, err error) {
	switch {
	case a.who.ID == "":
		return "", unknownUsername
	case a.who.Invited:
		return "", invitationNotAccepted
	case !rightPassword:
		return "", wrongPassword
	}
	who, err := store.One(tx, (*account).columns,
		`SELECT `+accountColumns+` FROM member WHERE id = $1 AND password = $2`, a.who.ID, a.who.password)
	if err != nil {
		return "", store.Or(err, wrongPassword)
	}
	if !who.HasFactor() {
		return PasswordAlone, nil
	}
	if err := admit(tx, tx.Now, a.codeBuckets...); errors.Is(err, ErrThrottled) {
		return "", errors.Join(tooManyWrongCodes, err)
	} else if err != nil {
		return "", err
	}
	method, err = p.useCode(tx, who, a.proof.OTP)
	if _, failed := errors.AsType[reason](err); failed {
		charge(tx, a.codeBuckets...)
	}
	return "password+" + method, err
}
