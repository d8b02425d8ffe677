package vault

import (
	"net/url"
	"testing"

	"pgregory.net/rapid"

	"github.com/dungeonq/dungeonq/internal/base/canon"
	"github.com/dungeonq/dungeonq/internal/base/secret"
)

func TestASecretIsFoundInAnyURLAndAtAnyDepth(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		password := rapid.StringN(1, 20, -1).Draw(t, "password")
		address := url.URL{Scheme: "postgres", User: url.UserPassword("app", password), Host: "db"}
		for _, value := range []any{password, address.String(), map[string][]string{"hosts": {"a", "password=" + password + " host=db"}}} {
			if !holdsSecret(canon.JSON(value), secret.New(password)) {
				t.Fatalf("it was not found in %s", canon.JSON(value))
			}
		}
	})
	if holdsSecret(canon.JSON("application"), secret.New("app")) {
		t.Error("a longer word was taken for a copy")
	}
}
