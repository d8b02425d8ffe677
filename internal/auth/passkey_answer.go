package auth

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/go-webauthn/webauthn/protocol"
	"github.com/go-webauthn/webauthn/webauthn"

	"github.com/dungeonq/dungeonq/internal/canon"
	"github.com/dungeonq/dungeonq/internal/store"
)

// assert checks a passkey's answer, and runs then in the transaction that spends its challenge.
// For a sign-in, s holds nothing but the source. A failure is journaled as an event of this kind.
//
// The answer is checked twice. The first check only reads, so that neither a stranger's answer nor
// a replayed one reaches the Owner's write queue. The second, in the transaction, decides: the
// passkey may have been removed or used in between.
func (p *People) assert(
	ctx context.Context, kind string, s Session, digest string, answer jsontext.Value, then func(*store.Tx, Member) error,
) error {
	checked, err := p.checkAnswer(p.db.Read(ctx), p.db.Now(), s, digest, answer)
	if err == nil {
		err = p.db.Update(ctx, func(tx *store.Tx) (err error) {
			if checked, err = p.checkAnswer(tx, tx.Now, s, digest, answer); err != nil {
				return err
			}
			spendChallenge(tx, checked.challenge)
			p.keep(tx, checked.member.ID, checked.credential)
			return then(tx, checked.member)
		})
	}
	why, failed := errors.AsType[reason](err)
	if !failed {
		return err
	}
	refusal := p.refusePasskey(ctx, s, failure{kind: kind, username: checked.member.Name, source: s.source, reason: why})
	if why == passkeysOff {
		return errNoPasskeys // which is no secret: the challenge routes say it too
	}
	return refusal
}

// A checkedAnswer is what a passkey's answer turned out to be.
type checkedAnswer struct {
	member     Member               // whom it is for, if that is known, even when it does not hold
	credential *webauthn.Credential // with its new signature counter
	challenge  issuedChallenge
}

// checkAnswer changes nothing. If the answer does not hold, the error is a [reason].
func (p *People) checkAnswer(r store.Reader, now time.Time, s Session, digest string, answer jsontext.Value) (checkedAnswer, error) {
	checked := checkedAnswer{member: s.member}
	if p.relying == nil {
		return checked, passkeysOff
	}
	parsed, err := protocol.ParseCredentialRequestResponseBytes(answer)
	if err != nil {
		return checked, invalidPasskey
	}
	id := s.member.ID
	if id == "" {
		id = canon.Clip(string(parsed.Response.UserHandle), 100)
	}
	h, err := p.holder(r, id)
	if err != nil {
		return checked, store.Or(err, unknownPasskey)
	}
	checked.member = h.Member
	if !slices.ContainsFunc(h.credentials, func(c webauthn.Credential) bool { return bytes.Equal(c.ID, parsed.RawID) }) {
		return checked, unknownPasskey
	}
	client := parsed.Response.CollectedClientData
	checked.credential, err = p.relying.ValidateLogin(h, webauthn.SessionData{
		Challenge: client.Challenge, RelyingPartyID: p.relying.Config.RPID,
		UserID: h.WebAuthnID(), UserVerification: protocol.VerificationRequired,
	}, parsed)
	if err != nil {
		return checked, p.reasonFor(err, client, parsed.Response.AuthenticatorData.Flags)
	}
	// The challenge comes before the counter, so that a replayed answer is not taken for a cloned key.
	if checked.challenge, err = p.checkChallenge(r, now, client.Challenge, s.hash, digest); err != nil {
		return checked, err
	}
	if checked.credential.Authenticator.CloneWarning {
		return checked, passkeyMayBeCloned
	}
	return checked, nil
}

// reasonFor names a refusal by the WebAuthn library. The library's own text quotes what the
// caller sent, so it stays out of the journal.
func (p *People) reasonFor(err error, client protocol.CollectedClientData, flags protocol.AuthenticatorFlags) reason {
	if !protocol.IsOriginInHaystack(client.Origin, p.relying.Config.RPOrigins) {
		return wrongOrigin
	}
	if !flags.HasUserVerified() {
		return userNotVerified
	}
	if refusal, ok := errors.AsType[*protocol.Error](err); ok && refusal.Type == protocol.ErrAssertionSignature.Type {
		return wrongSignature
	}
	return invalidPasskey
}
