package auth

import (
	"bytes"
	"encoding/base64"
	stdjson "encoding/json" // the WebAuthn types are written for it
	"fmt"
	"slices"

	"github.com/go-webauthn/webauthn/webauthn"

	"github.com/dungeonq/dungeonq/internal/base/database"
	"github.com/dungeonq/dungeonq/internal/base/secret"
)

// A passkeyUser is a member with their passkeys, in the form that the WebAuthn library takes.
type passkeyUser struct {
	Member
	credentials []webauthn.Credential
}

func (u passkeyUser) WebAuthnID() []byte                         { return []byte(u.ID) }
func (u passkeyUser) WebAuthnName() string                       { return u.Name }
func (u passkeyUser) WebAuthnDisplayName() string                { return u.Name }
func (u passkeyUser) WebAuthnCredentials() []webauthn.Credential { return u.credentials }

func (u passkeyUser) hasCredential(id []byte) bool {
	return slices.ContainsFunc(u.credentials, func(c webauthn.Credential) bool { return bytes.Equal(c.ID, id) })
}

// loadPasskeyUser returns [database.ErrNoRow] if no member has the id.
func (s *Service) loadPasskeyUser(r database.Reader, memberID string) (passkeyUser, error) {
	member, err := memberByID(r, memberID)
	if err != nil {
		return passkeyUser{}, err
	}
	stored, err := passkeysOf(r, memberID)
	if err != nil {
		return passkeyUser{}, fmt.Errorf("read the member's passkeys: %w", err)
	}
	user := passkeyUser{Member: member}
	for _, passkey := range stored {
		credential, err := s.unsealPasskey(passkey)
		if err != nil {
			return passkeyUser{}, err
		}
		user.credentials = append(user.credentials, credential)
	}
	return user, nil
}

// A storedPasskey is a row of the table passkey. The credential is only a public key and a counter. It is
// sealed all the same, so that someone who can write to the database but lacks the key file cannot add one.
type storedPasskey struct {
	memberID string
	id       string
	sealed   string
}

// passkeyPurpose is what a passkey is sealed for. It ties the passkey to one member.
func passkeyPurpose(memberID string) string { return "passkey " + memberID }

// savePasskey stores a new passkey, or the new signature counter of a known one.
func (s *Service) savePasskey(tx *database.Tx, memberID string, credential *webauthn.Credential) {
	encoded, err := stdjson.Marshal(credential)
	if err != nil {
		tx.Fail(fmt.Errorf("encode a passkey: %w", err))
		return
	}
	putPasskey(tx, storedPasskey{
		memberID: memberID,
		id:       base64.RawURLEncoding.EncodeToString(credential.ID),
		sealed:   s.ring.Seal(passkeyPurpose(memberID), secret.New(string(encoded))),
	})
}

// unsealPasskey fails unless this installation sealed the passkey for its member.
func (s *Service) unsealPasskey(passkey storedPasskey) (webauthn.Credential, error) {
	encoded, err := s.ring.Unseal(passkeyPurpose(passkey.memberID), passkey.sealed)
	if err != nil {
		return webauthn.Credential{}, fmt.Errorf("unseal a passkey: %w", err)
	}
	var credential webauthn.Credential
	if err := stdjson.Unmarshal([]byte(encoded.Reveal()), &credential); err != nil {
		return webauthn.Credential{}, fmt.Errorf("decode a passkey: %w", err)
	}
	return credential, nil
}

func passkeysOf(r database.Reader, memberID string) ([]storedPasskey, error) {
	return database.All(r, func(p *storedPasskey) []any { return []any{&p.memberID, &p.id, &p.sealed} },
		`SELECT member, id, sealed FROM passkey WHERE member = $1`, memberID)
}

func putPasskey(tx *database.Tx, p storedPasskey) {
	tx.Exec(`INSERT INTO passkey (member, id, sealed) VALUES ($1, $2, $3) ON CONFLICT (member, id) DO UPDATE SET sealed = $3`,
		p.memberID, p.id, p.sealed)
}

func deletePasskey(tx *database.Tx, p storedPasskey) {
	tx.Exec(`DELETE FROM passkey WHERE member = $1 AND id = $2`, p.memberID, p.id)
}

func deletePasskeys(tx *database.Tx, memberID string) {
	tx.Exec(`DELETE FROM passkey WHERE member = $1`, memberID)
}
