package postgres

import (
	"slices"
	"testing"

	"github.com/dungeonq/dungeonq/internal/base/secret"
)

func TestRoutesInheritTLSSettings(t *testing.T) {
	const verified, unverified, optional, none = "verified", "unverified", "optional", "none"
	for _, c := range []struct{ admin, route, want string }{
		{"postgres://r:p@db/a?sslmode=verify-full", "pooler:6432", verified},
		{"postgres://r:p@db/a?sslmode=verify-full", "postgres://pooler/other?application_name=x", verified},
		{"host=db user=r sslmode = 'verify-full'", "pooler:6432", verified},
		{"postgres://r:p@db/a?sslmode=verify-full&channel_binding=require", "postgres://pooler?sslmode=disable", none},
		{"postgres://r:p@db/a?sslmode=verify-full", "postgres://pooler?sslmode=require", unverified},
		{"postgres://r:p@db/a?sslmode=require", "pooler", unverified},
		{"postgres://r:p@db/a?sslmode=disable", "pooler", optional},
	} {
		s, err := New(secret.New(c.admin), "", "")
		if err != nil {
			t.Fatal(err)
		}
		if err := s.AddRoute(c.route); err != nil {
			t.Fatal(err)
		}
		config, got := s.routes[1].config(), verified
		switch {
		case config.TLSConfig == nil:
			got = none
		case len(config.Fallbacks) > 0:
			got = optional
		case config.TLSConfig.InsecureSkipVerify || config.TLSConfig.ServerName != "pooler":
			got = unverified
		}
		if got != c.want || config.Password != "" {
			t.Errorf("%s under %s: TLS is %s, want %s", c.route, c.admin, got, c.want)
		}
	}
}

func TestPasswordForms(t *testing.T) {
	for password, want := range map[string][]string{
		"plain":     {"plain"},
		"\ufb01ne":  {"fine", "\ufb01ne"},
		"a\u200bb":  {"a b", "a\u200bb"},
		"a\u00adb":  {"ab", "a\u00adb"},
		"\u00ad":    {"\u00ad"},
		"caf\u00e9": {"caf\u00e9"},
	} {
		if got := passwordForms(secret.New(password)); !slices.Equal(got, want) {
			t.Errorf("%q has the forms %q, want %q", password, got, want)
		}
	}
}
