package test

import (
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/dungeonq/dungeonq/internal/base/testkit"
	"github.com/dungeonq/dungeonq/internal/lab/drive"
)

func TestASavedSoftwarePasskeySignsInAtItsOwnOrigin(t *testing.T) {
	t.Parallel()
	s := serve(t, "")
	o := s.owner()
	origin := strings.Replace(strings.TrimSuffix(o.URL, "/api/v1"), "127.0.0.1", "localhost", 1)
	options := must(drive.Post[jsontext.Value](t.Context(), o.Client, "/account/passkeys", form{"password": s.password}))(t)
	made, credential, err := testkit.NewPasskey(origin, options)
	check(t, err)
	must(drive.Post[recovery](t.Context(), o.Client, "/account/passkeys/confirm", map[string]any{"credential": credential}))(t)

	passkey := parsed[testkit.Passkey](t, string(must(json.Marshal(made))(t)))
	signIn := func(origin string) error {
		visitor := must(drive.NewOwner(s.Owner))(t)
		challenge := must(drive.Post[jsontext.Value](t.Context(), visitor.Client, "/login/challenge", form{}))(t)
		answer := must(passkey.Answer(origin, challenge))(t)
		_, err := drive.Post[jsontext.Value](t.Context(), visitor.Client, "/login", map[string]any{"passkey": answer})
		return err
	}
	check(t, signIn(origin))
	check(t, signIn(origin))
	wantRefusal(t, signIn("https://localhost:1"), "AUTH_FAILED")
}
