package auth

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/base64"
	"fmt"
	"runtime/debug"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"golang.org/x/crypto/argon2"
	"golang.org/x/text/unicode/norm"

	"github.com/dungeonq/dungeonq/internal/secret"
	"github.com/dungeonq/dungeonq/internal/store"
)

// Argon2id at OWASP's recommended cost, in the PHC string format.
const (
	argonKiB    = 19 * 1024
	argonPasses = 2
	argonFormat = "$argon2id$v=19$m=%d,t=%d,p=1$%s"
)

var phc = base64.RawStdEncoding

// release hands the hash's memory back soon after the last one, which the
// runtime would take minutes to do on an idle server.
var release = sync.OnceValue(func() *time.Timer { return time.AfterFunc(time.Second, debug.FreeOSMemory) })

func derive(password secret.Value, salt []byte, kib, passes uint32) []byte {
	defer release().Reset(time.Second)
	// NFC, because the same accented letter arrives differently from different keyboards.
	return argon2.IDKey([]byte(norm.NFC.String(password.Reveal())), salt, passes, kib, 1, 32)
}

func hashPassword(password secret.Value) string {
	salt := make([]byte, 16)
	rand.Read(salt)
	return fmt.Sprintf(argonFormat, argonKiB, argonPasses,
		phc.EncodeToString(salt)+"$"+phc.EncodeToString(derive(password, salt, argonKiB, argonPasses)))
}

// passwordMatches takes as long without a hash as with one, so that timing
// does not tell which names exist.
func passwordMatches(password secret.Value, hash string) bool {
	kib, passes, rest := uint32(argonKiB), uint32(argonPasses), ""
	_, formatErr := fmt.Sscanf(hash, argonFormat, &kib, &passes, &rest)
	encodedSalt, want, _ := strings.Cut(rest, "$")
	salt, saltErr := phc.DecodeString(encodedSalt)
	got := phc.EncodeToString(derive(password, salt, kib, passes))
	return formatErr == nil && saltErr == nil && subtle.ConstantTimeCompare([]byte(got), []byte(want)) == 1
}

// choose hashes a password that a person chose. They have proved nothing yet, so it waits where no approval does.
func (p *People) choose(ctx context.Context, password secret.Value) (hash string, err error) {
	if n := utf8.RuneCountInString(password.Reveal()); n < 12 || n > 256 {
		return "", errWeak
	}
	err = p.strangers.run(ctx, func() error { hash = hashPassword(password); return nil })
	return hash, err
}

// ChangePassword also ends the member's other sessions.
func (p *People) ChangePassword(ctx context.Context, s Session, proof Proof, password secret.Value) error {
	hash, err := p.choose(ctx, password)
	if err != nil {
		return err
	}
	return p.prove(ctx, s, proof, "", func(tx *store.Tx, _ string) error {
		tx.Swap(`UPDATE member SET password = $1, password_tag = '' WHERE id = $2`, hash, s.member.ID)
		s.endOthers(tx)
		p.changed(tx, "PASSWORD_CHANGED", s.member.Name, change{By: s.member.Name})
		return nil
	})
}

// A Generated password has 130 random bits and is ready to store.
type Generated struct {
	Password  secret.Value
	hash, tag string
}

// Generate makes a password. It is slow, so call it outside a transaction.
func (p *People) Generate() Generated {
	password := secret.New(rand.Text())
	return Generated{Password: password, hash: hashPassword(password), tag: p.tag(password)}
}

// tag recognises a generated password without the slow hash. Such a password
// cannot be guessed, so whoever presents it is no stranger.
func (p *People) tag(password secret.Value) string {
	return p.ring.Token("generated password", password.Reveal()).Hash()
}
