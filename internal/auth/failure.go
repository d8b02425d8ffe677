package auth

import (
	"context"
	"errors"
	"fmt"

	"github.com/dungeonq/dungeonq/internal/journal"
	"github.com/dungeonq/dungeonq/internal/store"
)

// The journal's kinds of event for a proof that did not hold.
const (
	loginFailed            = "LOGIN_FAILED"
	reauthenticationFailed = "REAUTHENTICATION_FAILED"
	enrolmentFailed        = "ENROLMENT_FAILED"
)

// A reason says why a proof did not hold. It is for the journal only, since it would tell
// a guesser which names exist and which half of a guess was right. Checks return it as an
// error, and whoever journals it gives the caller a refusal that says nothing of it.
type reason string

func (r reason) Error() string { return string(r) }

// The reasons. They are listed in docs/api.md.
const (
	unknownUsername       reason = "UNKNOWN_USERNAME"
	invitationNotAccepted reason = "INVITATION_NOT_ACCEPTED"
	wrongPassword         reason = "WRONG_PASSWORD"

	missingCode       reason = "MISSING_CODE"
	wrongCode         reason = "WRONG_CODE"
	codeAlreadyUsed   reason = "CODE_ALREADY_USED"
	tooManyWrongCodes reason = "TOO_MANY_WRONG_CODES"

	passkeysOff          reason = "PASSKEYS_ARE_OFF"
	invalidPasskey       reason = "INVALID_PASSKEY"
	unknownPasskey       reason = "UNKNOWN_PASSKEY"
	wrongOrigin          reason = "WRONG_ORIGIN"
	userNotVerified      reason = "USER_NOT_VERIFIED"
	wrongSignature       reason = "WRONG_SIGNATURE"
	wrongChallenge       reason = "WRONG_CHALLENGE"
	challengeExpired     reason = "CHALLENGE_EXPIRED"
	challengeAlreadyUsed reason = "CHALLENGE_ALREADY_USED"
	passkeyMayBeCloned   reason = "PASSKEY_MAY_BE_CLONED" //nolint:gosec // a name, not a credential
)

// A failure is one proof that did not hold.
type failure struct {
	kind     string // of the journal event
	username string // empty unless it is a member's: an unknown one may be a password in the wrong field
	source   string
	reason   reason
}

// record journals the failure and counts it in the buckets, whose pauses bound how many are journaled.
func (f failure) record(tx *store.Tx, buckets ...bucket) {
	charge(tx, buckets...)
	journal.Append(tx, journal.Fact{Kind: f.kind, Subject: f.username, Details: attemptDetails{Source: f.source, Reason: f.reason}})
}

// passkeyFailuresFree is how many failures a bucket of passkey failures takes before its pauses start.
const passkeyFailuresFree = 10

var errPasskeyThrottled = ErrThrottled.Saying("The passkey was not accepted, and many others have failed. A valid one still works.")

// refusePasskey journals a passkey's failure, and returns the refusal for the caller.
//
// A passkey cannot be guessed, so it is always checked, and a valid one never comes here. The
// buckets only bound the journal: while one is paused, a failure is refused as throttled and
// nothing is written. No password attempt depends on these buckets.
//
// A failure within a session counts against that session. One that a member's real key signed,
// such as a cloned key's, counts against that member, so that a stranger at the same address
// cannot hide it with noise. Any other counts against its address, and is written through the
// low-priority queue, one at a time.
func (p *People) refusePasskey(ctx context.Context, s Session, f failure) error {
	b, stranger := bucket{free: passkeyFailuresFree}, false
	switch {
	case s.hash != "":
		b.name = "passkey session " + s.hash
	case f.reason.followsValidSignature():
		b.name = "passkey member " + f.username
	default:
		b.name, stranger = "passkey source "+network(f.source), true
	}
	write := func(tx *store.Tx) error {
		if err := admit(tx, tx.Now, b); err != nil {
			return err
		}
		f.record(tx, b)
		return nil
	}
	ctx = context.WithoutCancel(ctx) // hanging up must not keep a failure out of the journal
	err := admit(p.db.Read(ctx), p.db.Now(), b)
	if err == nil && stranger {
		err = p.passkeyFailures.run(ctx, func() error { return p.db.Offer(write) })
	} else if err == nil {
		err = p.db.Update(ctx, write)
	}
	switch {
	case errors.Is(err, ErrThrottled), errors.Is(err, store.ErrBusy):
		return errPasskeyThrottled
	case err != nil:
		return fmt.Errorf("journal a failed passkey: %w", err)
	}
	return errPasskey
}

// followsValidSignature reports whether the reason is one that is looked for only in an
// answer that a member's key has signed.
func (r reason) followsValidSignature() bool {
	return r == wrongChallenge || r == challengeExpired || r == challengeAlreadyUsed || r == passkeyMayBeCloned
}
