package auth

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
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

// An issuedChallenge is one that we made, and that can still be spent.
type issuedChallenge struct {
	id      string
	expires int64
}

// checkChallenge accepts a challenge that we made for this session and digest, and
// that is neither expired nor spent. For any other, the error is a [reason].
func (p *People) checkChallenge(r store.Reader, now time.Time, encoded, session, digest string) (issuedChallenge, error) {
	c, err := b64.DecodeString(encoded)
	if err != nil || len(c) != sha256.Size+24+8+24 {
		return issuedChallenge{}, wrongChallenge
	}
	issued := issuedChallenge{id: b64.EncodeToString(c), expires: int64(binary.BigEndian.Uint64(c[56:]))}
	if !hmac.Equal(c, p.challenge(session, digest, c[32:56], issued.expires)) {
		return issuedChallenge{}, wrongChallenge
	}
	if left := time.UnixMilli(issued.expires).Sub(now); left <= 0 || left > 2*challengeLife {
		return issuedChallenge{}, challengeExpired
	}
	spent, err := store.Value[bool](r, `SELECT EXISTS (SELECT 1 FROM challenge WHERE value = $1)`, issued.id)
	if err != nil {
		return issuedChallenge{}, fmt.Errorf("look up a passkey's challenge: %w", err)
	}
	if spent {
		return issuedChallenge{}, challengeAlreadyUsed
	}
	return issued, nil
}

// spendChallenge uses up a challenge that was checked in this transaction.
func spendChallenge(tx *store.Tx, c issuedChallenge) {
	tx.Exec(`DELETE FROM challenge WHERE expires_at < $1`, tx.Now.Add(-24*time.Hour).UnixMilli())
	tx.Swap(`INSERT INTO challenge (value, expires_at) VALUES ($1, $2)`, c.id, c.expires)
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
