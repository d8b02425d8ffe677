package auth

import (
	"crypto/rand"
	"crypto/subtle"
	"encoding/base64"
	"fmt"
	"runtime/debug"
	"strings"
	"sync"
	"time"

	"golang.org/x/crypto/argon2"
	"golang.org/x/text/unicode/norm"

	"github.com/dungeonq/dungeonq/internal/secret"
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
