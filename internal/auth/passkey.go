package auth

import (
	"cmp"
	"context"
	"encoding/base64"
	stdjson "encoding/json" // the WebAuthn types are written for it
	"errors"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/go-webauthn/webauthn/protocol"
	"github.com/go-webauthn/webauthn/webauthn"

	"github.com/dungeonq/dungeonq/internal/secret"
	"github.com/dungeonq/dungeonq/internal/store"
)

var (
	errPasskey = ErrFailed.Saying("The passkey was not accepted. Try again.")
	b64        = base64.RawURLEncoding
)

// A holder is a member as WebAuthn sees them.
type holder struct {
	Member
	credentials []webauthn.Credential
}

func (h holder) WebAuthnID() []byte                         { return []byte(h.ID) }
func (h holder) WebAuthnName() string                       { return h.Name }
func (h holder) WebAuthnDisplayName() string                { return h.Name }
func (h holder) WebAuthnCredentials() []webauthn.Credential { return h.credentials }

// holder returns a member with their passkeys, or [store.ErrNoRow].
func (p *People) holder(r store.Reader, id string) (h holder, err error) {
	if p.relying == nil {
		return h, errNoPasskeys
	}
	if h.Member, err = store.One(r, (*Member).columns, `SELECT `+memberColumns+` FROM member WHERE id = $1`, id); err != nil {
		return h, err
	}
	// Sealed, so that someone with only the database cannot add a key of their own.
	err = store.Each(r, store.Column[string], func(sealed string) error {
		var c webauthn.Credential
		text, err := p.ring.Unseal("passkey "+id, sealed)
		err = cmp.Or(err, stdjson.Unmarshal([]byte(text.Reveal()), &c))
		h.credentials = append(h.credentials, c)
		return err
	}, `SELECT sealed FROM passkey WHERE member = $1`, id)
	return h, err
}

func (p *People) keep(tx *store.Tx, member string, c *webauthn.Credential) {
	text, err := stdjson.Marshal(c)
	tx.Fail(err)
	tx.Exec(`INSERT INTO passkey VALUES ($1, $2, $3) ON CONFLICT (member, id) DO UPDATE SET sealed = $3`,
		member, b64.EncodeToString(c.ID), p.ring.Seal("passkey "+member, secret.New(string(text))))
}

const enrolling = "enrol a passkey"

// BeginPasskey returns the options for making one, once the member has proved themselves with what they have.
func (p *People) BeginPasskey(ctx context.Context, s Session, proof Proof) (jsontext.Value, error) {
	h, err := p.holder(p.db.Read(ctx), s.member.ID)
	if err != nil {
		return nil, store.Or(err, ErrSignIn)
	}
	if err := p.prove(ctx, s, proof, "", func(*store.Tx, string) error { return nil }); err != nil {
		return nil, err
	}
	creation, _, err := p.relying.BeginRegistration(h, webauthn.WithExclusions(webauthn.Credentials(h.credentials).CredentialDescriptors()),
		webauthn.WithAuthenticatorSelection(protocol.AuthenticatorSelection{
			ResidentKey:        protocol.ResidentKeyRequirementRequired,
			RequireResidentKey: new(true), UserVerification: protocol.VerificationRequired,
		}))
	if err != nil {
		return nil, err
	}
	creation.Response.Challenge = p.newChallenge(enrolling+s.hash, "")
	return stdjson.Marshal(creation.Response)
}

// AddPasskey stores what the browser made, ends the member's other sessions, and gives recovery codes with a first factor.
func (p *People) AddPasskey(ctx context.Context, s Session, made jsontext.Value) ([]secret.Value, error) {
	codes, err := p.addPasskey(ctx, s, made)
	if why, failed := errors.AsType[reason](err); failed {
		return nil, p.refusePasskey(ctx, s, failure{kind: enrolmentFailed, username: s.member.Name, source: s.source, reason: why})
	}
	return codes, err
}

// addPasskey returns a [reason] as its error if the new credential does not hold.
func (p *People) addPasskey(ctx context.Context, s Session, made jsontext.Value) (codes []secret.Value, _ error) {
	h, err := p.holder(p.db.Read(ctx), s.member.ID)
	if err != nil {
		return nil, store.Or(err, ErrSignIn)
	}
	parsed, err := protocol.ParseCredentialCreationResponseBytes(made)
	if err != nil {
		return nil, invalidPasskey
	}
	client := parsed.Response.CollectedClientData
	credential, err := p.relying.CreateCredential(h, webauthn.SessionData{
		Challenge: client.Challenge, RelyingPartyID: p.relying.Config.RPID, UserID: h.WebAuthnID(),
		UserVerification: protocol.VerificationRequired, CredParams: webauthn.CredentialParametersDefault(),
	}, parsed)
	if err != nil {
		return nil, p.reasonFor(err, client, parsed.Response.AttestationObject.AuthData.Flags)
	}
	err = As(ctx, p.db, s, Read, func(tx *store.Tx, _ string) error {
		challenge, err := p.checkChallenge(tx, tx.Now, client.Challenge, enrolling+s.hash, "")
		if err != nil {
			return err
		}
		m, err := s.currentMember(tx)
		if err != nil {
			return err
		}
		spendChallenge(tx, challenge)
		p.keep(tx, m.ID, credential)
		s.endOthers(tx)
		codes = nil
		if !m.HasFactor() {
			codes = p.issueRecoveryCodes(tx, m)
		}
		p.changed(tx, "PASSKEY_ENROLLED", m.Name, change{By: m.Name})
		return nil
	})
	return codes, err
}

// RemovePasskeys forgets all of the member's passkeys, and ends their other sessions, since one of
// those may have signed in with a passkey that was lost. They must have an authenticator app, so
// that no change leaves a password alone.
func (p *People) RemovePasskeys(ctx context.Context, s Session, proof Proof) error {
	return p.prove(ctx, s, proof, "", func(tx *store.Tx, _ string) error {
		m, err := s.currentMember(tx)
		if err != nil {
			return err
		}
		if !m.TOTP {
			return ErrNoEnrolment.Saying("Set up an authenticator app first, so that you keep a second factor.")
		}
		tx.Exec(`DELETE FROM passkey WHERE member = $1`, m.ID)
		s.endOthers(tx)
		p.changed(tx, "PASSKEYS_REMOVED", m.Name, change{By: m.Name})
		return nil
	})
}
