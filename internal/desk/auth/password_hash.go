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

	"github.com/dungeonq/dungeonq/internal/base/secret"
)

// Passwords are stored as Argon2id hashes in the PHC string format, which states each hash's cost.
// The last field is the salt and the key, in base64 and separated by a dollar sign.
const (
	hashFormat = "$argon2id$v=19$m=%d,t=%d,p=1$%s"
	saltSize   = 16
	keySize    = 32
)

// A hashCost is the memory and time that one hash takes.
type hashCost struct{ memoryKiB, passes uint32 }

// recommendedCost is the one that OWASP recommends.
var recommendedCost = hashCost{memoryKiB: 19 * 1024, passes: 2}

// freeMemoryTimer returns the hashes' memory to the operating system a second after the last hash.
// On an idle server the Go runtime would take minutes to do so.
var freeMemoryTimer = sync.OnceValue(func() *time.Timer { return time.AfterFunc(time.Second, debug.FreeOSMemory) })

func deriveKey(password secret.Value, salt []byte, cost hashCost) []byte {
	defer freeMemoryTimer().Reset(time.Second)
	// The text is normalized because different keyboards encode the same accented letter differently.
	return argon2.IDKey([]byte(norm.NFC.String(password.Reveal())), salt, cost.passes, cost.memoryKiB, 1, keySize)
}

func (s *Service) hashPassword(password secret.Value) string {
	salt := make([]byte, saltSize)
	rand.Read(salt)
	key := deriveKey(password, salt, s.hashCost)
	saltAndKey := base64.RawStdEncoding.EncodeToString(salt) + "$" + base64.RawStdEncoding.EncodeToString(key)
	return fmt.Sprintf(hashFormat, s.hashCost.memoryKiB, s.hashCost.passes, saltAndKey)
}

// passwordMatches reports whether hash is a hash of the password. No password matches an empty or damaged
// hash, but the answer takes just as long, so that timing does not reveal which usernames exist.
func (s *Service) passwordMatches(password secret.Value, hash string) bool {
	stored, ok := parseHash(hash)
	if !ok {
		deriveKey(password, nil, s.hashCost)
		return false
	}
	return subtle.ConstantTimeCompare(deriveKey(password, stored.salt, stored.cost), stored.key) == 1
}

type parsedHash struct {
	cost      hashCost
	salt, key []byte
}

func parseHash(hash string) (parsedHash, bool) {
	var cost hashCost
	var saltAndKey string
	if _, err := fmt.Sscanf(hash, hashFormat, &cost.memoryKiB, &cost.passes, &saltAndKey); err != nil || cost.passes == 0 {
		return parsedHash{}, false
	}
	encodedSalt, encodedKey, _ := strings.Cut(saltAndKey, "$")
	salt, err := base64.RawStdEncoding.DecodeString(encodedSalt)
	if err != nil {
		return parsedHash{}, false
	}
	key, err := base64.RawStdEncoding.DecodeString(encodedKey)
	if err != nil {
		return parsedHash{}, false
	}
	return parsedHash{cost: cost, salt: salt, key: key}, true
}
