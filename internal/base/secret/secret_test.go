package secret_test

import (
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/dungeonq/dungeonq/internal/base/canon"
	"github.com/dungeonq/dungeonq/internal/base/secret"
)

func TestAValueNeverPrints(t *testing.T) {
	v := secret.Token()
	holder := struct {
		Shown  secret.Value
		hidden secret.Value
	}{v, v}
	var out strings.Builder
	for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%q", "%x", "%d"} {
		fmt.Fprintf(&out, strings.Repeat(verb, 3), v, &v, holder)
	}
	slog.New(slog.NewTextHandler(&out, nil)).Info("", "v", v, "holder", holder)
	slog.New(slog.NewJSONHandler(&out, nil)).Info("", "v", v, "holder", holder)
	out.Write(canon.JSON(holder))
	if text := out.String(); strings.Contains(text, v.Reveal()) || strings.Contains(text, fmt.Sprintf("%x", v.Reveal())) {
		t.Fatal(text)
	}
}

func TestValuesDecodeAndCompare(t *testing.T) {
	var v secret.Value
	if !v.IsZero() || json.Unmarshal([]byte(`"abc"`), &v) != nil || !v.Equal(secret.New("abc")) || v.Equal(secret.New("ab")) {
		t.Errorf("decoded %q", v.Reveal())
	}
	if token := secret.Token(); len(token.Reveal()) != 43 || token.Equal(secret.Token()) {
		t.Errorf("the token %q is short or repeats", token.Reveal())
	}
}
