package auth

import (
	"cmp"
	"context"
	"encoding/base64"
	stdjson "encoding/json" // the WebAuthn types are written for it
	"net/netip"
	"net/url"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/go-webauthn/webauthn/protocol"
	"github.com/go-webauthn/webauthn/webauthn"

	"github.com/dungeonq/dungeonq/internal/canon"
	"github.com/dungeonq/dungeonq/internal/record"
	"github.com/dungeonq/dungeonq/internal/secret"
	"github.com/dungeonq/dungeonq/internal/store"
	"github.com/dungeonq/dungeonq/internal/web"
)

var (
	errNoPasskeys = record.Refuse(record.Conflict, "PASSKEY_UNAVAILABLE",
		"Passkeys need the desk to have a host name. Set publicUrl.owner.")
	errPasskey = ErrFailed.Saying("The passkey was not accepted. Try again.")
	b64        = base64.RawURLEncoding
)

// ServeAt says where the desk is reached. Passkeys work at that origin only.
func (p *People) ServeAt(origin string) error {
	u, err := url.Parse(origin)
	if err != nil {
		return err
	}
	if web.Loopback(u.Hostname()) && u.Port() != "" { // browsers allow no passkey at an address
		u.Host = "localhost:" + u.Port()
	}
	if _, err := netip.ParseAddr(u.Hostname()); err == nil {
		return nil
	}
	p.relying, err = webauthn.New(&webauthn.Config{RPID: u.Hostname(), RPDisplayName: "DungeonQ", RPOrigins: []string{u.String()}})
	return err
}

// A holder is a member as WebAuthn sees them.
type holder struct {
	Member
	credentials []webauthn.Credential
}

func (h holder) WebAuthnID() []byte                         { return []byte(h.ID) }
func (h holder) WebAuthnName() string                       { return h.Name }
func (h holder) WebAuthnDisplayName() string                { return h.Name }
func (h holder) WebAuthnCredentials() []webauthn.Credential { return h.credentials }

func (p *People) holder(r store.Reader, id string) (h holder, err error) {
	if p.relying == nil {
		return h, errNoPasskeys
	}
	if h.Member, err = store.One(r, (*Member).columns, `SELECT `+memberColumns+` FROM member WHERE id = $1`, id); err != nil {
		return h, store.Or(err, errPasskey)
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

// assert checks a passkey's answer, and runs then in the transaction that spends its challenge.
func (p *People) assert(ctx context.Context, s Session, digest string, answer jsontext.Value, then func(*store.Tx, Member) error) error {
	parsed, err := protocol.ParseCredentialRequestResponseBytes(answer)
	if err != nil {
		return errPasskey
	}
	h, err := p.holder(p.db.Read(ctx), cmp.Or(s.member.ID, canon.Clip(string(parsed.Response.UserHandle), 100)))
	if err != nil {
		return err
	}
	challenge := parsed.Response.CollectedClientData.Challenge
	credential, err := p.relying.ValidateLogin(h, webauthn.SessionData{
		Challenge: challenge, RelyingPartyID: p.relying.Config.RPID,
		UserID: h.WebAuthnID(), UserVerification: protocol.VerificationRequired,
	}, parsed)
	if err != nil || credential.Authenticator.CloneWarning {
		return errPasskey
	}
	return p.db.Update(ctx, func(tx *store.Tx) error {
		// It may have been removed meanwhile.
		if tx.Exec(`DELETE FROM passkey WHERE member = $1 AND id = $2`, h.ID, b64.EncodeToString(credential.ID)) == 0 ||
			!p.spend(tx, challenge, s.hash, digest) {
			return errPasskey
		}
		p.keep(tx, h.ID, credential)
		return then(tx, h.Member)
	})
}

const enrolling = "enrol a passkey"

// BeginPasskey returns the options for making one, once the member has proved themselves with what they have.
func (p *People) BeginPasskey(ctx context.Context, s Session, proof Proof) (jsontext.Value, error) {
	h, err := p.holder(p.db.Read(ctx), s.member.ID)
	if err == nil {
		err = p.prove(ctx, s, proof, "", func(*store.Tx, string) error { return nil })
	}
	if err != nil {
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
func (p *People) AddPasskey(ctx context.Context, s Session, made jsontext.Value) (codes []secret.Value, _ error) {
	parsed, errParse := protocol.ParseCredentialCreationResponseBytes(made)
	h, err := p.holder(p.db.Read(ctx), s.member.ID)
	if err != nil || errParse != nil {
		return nil, cmp.Or(err, error(errPasskey))
	}
	challenge := parsed.Response.CollectedClientData.Challenge
	credential, err := p.relying.CreateCredential(h, webauthn.SessionData{
		Challenge: challenge, RelyingPartyID: p.relying.Config.RPID, UserID: h.WebAuthnID(),
		UserVerification: protocol.VerificationRequired, CredParams: webauthn.CredentialParametersDefault(),
	}, parsed)
	if err != nil {
		return nil, errPasskey
	}
	err = As(ctx, p.db, s, Read, func(tx *store.Tx, _ string) error {
		if !p.spend(tx, challenge, enrolling+s.hash, "") {
			return errPasskey
		}
		p.keep(tx, h.ID, credential)
		s.endOthers(tx)
		if !h.HasFactor() {
			codes = p.issueRecoveryCodes(tx, h.Member)
		}
		p.changed(tx, "PASSKEY_ENROLLED", h.Name, change{By: h.Name})
		return nil
	})
	return codes, err
}

// RemovePasskeys forgets all of the member's. They must keep an authenticator, so that no change leaves a password alone.
func (p *People) RemovePasskeys(ctx context.Context, s Session, proof Proof) error {
	if !s.member.TOTP {
		return ErrNoEnrolment.Saying("Set up an authenticator app first, so that you keep a second factor.")
	}
	return p.prove(ctx, s, proof, "", func(tx *store.Tx, _ string) error {
		tx.Exec(`DELETE FROM passkey WHERE member = $1`, s.member.ID)
		p.changed(tx, "PASSKEYS_REMOVED", s.member.Name, change{By: s.member.Name})
		return nil
	})
}
