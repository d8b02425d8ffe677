package postgres

import (
	"context"
	"crypto/hmac"
	"crypto/pbkdf2"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/dungeonq/dungeonq/internal/secret"
	"github.com/dungeonq/dungeonq/internal/target/rotation"
)

// Set implements [rotation.Service].
func (r *Role) Set(ctx context.Context, password secret.Value) error {
	err := r.asRotator(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		v, err := verifier(password)
		if err == nil {
			_, err = conn.Exec(ctx,
				fmt.Sprintf("SET lock_timeout = '1s'; ALTER ROLE %s PASSWORD '%s'", pgx.Identifier{r.name}.Sanitize(), v))
		}
		return err
	})
	if e, ok := errors.AsType[*pgconn.PgError](err); ok && (e.Code == "55P03" || strings.Contains(e.Message, "tuple concurrently")) {
		return rotation.ErrContended
	}
	return err
}

// verifier is the password as SCRAM-SHA-256 stores it. The salt comes from the
// password, which is random, so that setting it again changes nothing that a pooler has copied.
func verifier(password secret.Value) (string, error) {
	const iterations = 4096
	salt := sha256.Sum256([]byte("salt " + password.Reveal()))
	salted, err := pbkdf2.Key(sha256.New, password.Reveal(), salt[:16], iterations, sha256.Size)
	keyed := func(label string) []byte {
		mac := hmac.New(sha256.New, salted)
		mac.Write([]byte(label))
		return mac.Sum(nil)
	}
	stored := sha256.Sum256(keyed("Client Key"))
	encode := base64.StdEncoding.EncodeToString
	return fmt.Sprintf("SCRAM-SHA-256$%d:%s$%s:%s", iterations, encode(salt[:16]), encode(stored[:]), encode(keyed("Server Key"))), err
}
