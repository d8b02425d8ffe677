package auth

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex" // the WebAuthn types are written for it
	"time"

	"github.com/go-webauthn/webauthn/protocol"

	"github.com/dungeonq/dungeonq/internal/store"
)

const challengeLife = 3 * time.Minute

// A challenge is the digest that it is bound to, a nonce, its expiry, and our
// mark on those and on the session. Nothing is stored until one is used.
func (p *People) challenge(session, digest string, nonce []byte, expires int64) []byte {
	bound, err := hex.DecodeString(digest)
	if err != nil || len(bound) != sha256.Size {
		bound = new(sha256.Sum256([]byte(digest)))[:]
	}
	c := binary.BigEndian.AppendUint64(append(bound, nonce...), uint64(expires))
	return append(c, p.ring.Token("passkey challenge", session+b64.EncodeToString(c)).Reveal()[:24]...)
}

func (p *People) newChallenge(session, digest string) []byte {
	return p.challenge(session, digest, []byte(rand.Text()[:24]), p.db.Now().Add(challengeLife).UnixMilli())
}

// spend accepts a challenge once, if we made it for this session and digest.
func (p *People) spend(tx *store.Tx, encoded, session, digest string) bool {
	c, _ := b64.DecodeString(encoded) // anything else has the wrong length
	if len(c) != sha256.Size+24+8+24 {
		return false
	}
	expires := int64(binary.BigEndian.Uint64(c[56:]))
	left := time.UnixMilli(expires).Sub(tx.Now)
	if left <= 0 || left > 2*challengeLife || !hmac.Equal(c, p.challenge(session, digest, c[32:56], expires)) {
		return false
	}
	tx.Exec(`DELETE FROM challenge WHERE expires_at < $1`, tx.Now.Add(-24*time.Hour).UnixMilli())
	return tx.Exec(`INSERT INTO challenge VALUES ($1, $2) ON CONFLICT DO NOTHING`, b64.EncodeToString(c), expires) == 1
}

// A Challenge is what a browser needs to ask for a passkey.
type Challenge struct {
	Challenge        string `json:"challenge"`
	RPID             string `json:"rpId"`
	UserVerification string `json:"userVerification"`
}

// Challenge is for a manifest's digest; for other changes within a session, with
// none; and with the zero session, for signing in.
func (p *People) Challenge(s Session, digest string) (Challenge, error) {
	if p.relying == nil {
		return Challenge{}, errNoPasskeys
	}
	return Challenge{b64.EncodeToString(p.newChallenge(s.hash, digest)), p.relying.Config.RPID, string(protocol.VerificationRequired)}, nil
}
