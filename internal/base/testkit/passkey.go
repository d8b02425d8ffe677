package testkit

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/go-webauthn/webauthn/protocol"
	"github.com/go-webauthn/webauthn/protocol/webauthncbor"
	"github.com/go-webauthn/webauthn/protocol/webauthncose"
)

// A Passkey is a software WebAuthn authenticator with one credential, for tests that have no
// browser. It signs with ES256, gives "none" attestation, and always says that it verified its user.
//
// It can be saved as JSON, private key included, and used again later.
type Passkey struct {
	CredentialID []byte `json:"credentialId"`
	UserHandle   []byte `json:"userHandle"`
	RPID         string `json:"rpId"`
	PrivateKey   []byte `json:"privateKey"` // the P-256 scalar
	SignCount    uint32 `json:"signCount"`
}

// NewPasskey does what a browser at origin does with the reply to POST /account/passkeys. It
// returns the passkey, and the credential to send to POST /account/passkeys/confirm.
//
// The origin is the desk's as a browser would see it, such as https://localhost:4196. A desk on
// loopback accepts passkeys only under the name localhost.
func NewPasskey(origin string, options []byte) (*Passkey, jsontext.Value, error) {
	var asked struct {
		Challenge string `json:"challenge"`
		RP        struct {
			ID string `json:"id"`
		} `json:"rp"`
		User struct {
			ID string `json:"id"`
		} `json:"user"`
	}
	if err := json.Unmarshal(options, &asked); err != nil {
		return nil, nil, fmt.Errorf("read the options for a new passkey: %w", err)
	}
	userHandle, err := base64.RawURLEncoding.DecodeString(asked.User.ID)
	if err != nil {
		return nil, nil, fmt.Errorf("read the passkey's user id: %w", err)
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, fmt.Errorf("generate the passkey: %w", err)
	}
	private, err := key.Bytes()
	if err != nil {
		return nil, nil, fmt.Errorf("encode the passkey: %w", err)
	}
	p := &Passkey{CredentialID: []byte(rand.Text()), UserHandle: userHandle, RPID: asked.RP.ID, PrivateKey: private}
	attestation, err := p.attestation(&key.PublicKey)
	if err != nil {
		return nil, nil, fmt.Errorf("encode the passkey's attestation: %w", err)
	}
	client, err := clientData(protocol.CreateCeremony, origin, asked.Challenge)
	if err != nil {
		return nil, nil, err
	}
	credential, err := p.credential(map[string][]byte{"clientDataJSON": client, "attestationObject": attestation})
	return p, credential, err
}

// Answer does what a browser at origin does with the reply to POST /login/challenge or
// /account/challenge. The result is the "passkey" field of a sign-in or an approval.
//
// Each answer raises SignCount. The server takes a count that it has already seen for a cloned
// authenticator, so save the passkey after its last use.
func (p *Passkey) Answer(origin string, options []byte) (jsontext.Value, error) {
	var asked struct {
		Challenge string `json:"challenge"`
		RPID      string `json:"rpId"`
	}
	if err := json.Unmarshal(options, &asked); err != nil {
		return nil, fmt.Errorf("read the passkey's challenge: %w", err)
	}
	if asked.RPID != p.RPID {
		return nil, fmt.Errorf("the challenge is for %q, but the passkey was made for %q", asked.RPID, p.RPID)
	}
	key, err := ecdsa.ParseRawPrivateKey(elliptic.P256(), p.PrivateKey)
	if err != nil {
		return nil, fmt.Errorf("read the passkey: %w", err)
	}
	client, err := clientData(protocol.AssertCeremony, origin, asked.Challenge)
	if err != nil {
		return nil, err
	}
	p.SignCount++
	authenticator := p.authenticatorData(0)
	clientHash := sha256.Sum256(client)
	digest := sha256.Sum256(slices.Concat(authenticator, clientHash[:]))
	signature, err := ecdsa.SignASN1(rand.Reader, key, digest[:])
	if err != nil {
		return nil, fmt.Errorf("sign the passkey's challenge: %w", err)
	}
	return p.credential(map[string][]byte{
		"clientDataJSON": client, "authenticatorData": authenticator, "signature": signature, "userHandle": p.UserHandle,
	})
}

// authenticatorData returns the part that registration and sign-in share (WebAuthn section 6.1).
func (p *Passkey) authenticatorData(extra protocol.AuthenticatorFlags) []byte {
	rpHash := sha256.Sum256([]byte(p.RPID))
	flags := protocol.FlagUserPresent | protocol.FlagUserVerified | extra
	return binary.BigEndian.AppendUint32(append(rpHash[:], byte(flags)), p.SignCount)
}

// attestation returns the attestation object, which carries the credential's id and public key.
func (p *Passkey) attestation(key *ecdsa.PublicKey) ([]byte, error) {
	point, err := key.Bytes() // the byte 4, then X and Y
	if err != nil {
		return nil, err
	}
	coseKey, err := webauthncbor.Marshal(webauthncose.EC2PublicKeyData{
		PublicKeyData: webauthncose.PublicKeyData{KeyType: int64(webauthncose.EllipticKey), Algorithm: int64(webauthncose.AlgES256)},
		Curve:         int64(webauthncose.P256),
		XCoord:        point[1:33],
		YCoord:        point[33:],
	})
	if err != nil {
		return nil, err
	}
	var model [16]byte // an AAGUID of zeros names no model of authenticator
	idLength := binary.BigEndian.AppendUint16(nil, uint16(len(p.CredentialID)))
	data := slices.Concat(p.authenticatorData(protocol.FlagAttestedCredentialData), model[:], idLength, p.CredentialID, coseKey)
	return webauthncbor.Marshal(map[string]any{"fmt": "none", "attStmt": map[string]any{}, "authData": data})
}

// credential returns what PublicKeyCredential.toJSON gives in a browser.
func (p *Passkey) credential(response map[string][]byte) (jsontext.Value, error) {
	encoded := map[string]string{}
	for name, value := range response {
		encoded[name] = base64.RawURLEncoding.EncodeToString(value)
	}
	id := base64.RawURLEncoding.EncodeToString(p.CredentialID)
	return json.Marshal(map[string]any{"id": id, "rawId": id, "type": "public-key", "response": encoded})
}

// clientData returns the browser's statement of what it was asked, and by which page.
func clientData(ceremony protocol.CeremonyType, origin, challenge string) ([]byte, error) {
	if challenge == "" {
		return nil, errors.New("the passkey's options hold no challenge")
	}
	return json.Marshal(map[string]string{"type": string(ceremony), "challenge": challenge, "origin": origin})
}
