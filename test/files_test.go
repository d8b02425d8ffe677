package test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/dungeonq/dungeonq/internal/base/testkit"
)

// savings are the ways in which editors and shells really save a file.
var savings = map[string]func(string) string{
	"no final newline": strings.TrimSpace,
	"Notepad":          func(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") },
	"an old Mac":       func(text string) string { return strings.ReplaceAll(text, "\n", "\r") },
	"pasted":           func(text string) string { return " \n" + strings.ReplaceAll(text, "\n", " \t\n") + "\n \n" },
	"PowerShell": func(text string) string {
		saved, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(text, "\n", "\r\n"))
		return saved
	},
}

func TestSecretFilesAsPeopleSaveThem(t *testing.T) {
	t.Parallel()
	soc := newReceiver(t, 200)
	url, hook := file(t, "url", soc.URL), file(t, "hook", hookSecret)
	s := serve(t, "alerts: [{name: soc, kind: webhook, url: 'file:%s', secret: 'file:%s'}]", url, hook)
	evidence, public := s.export(), s.cli("key").Want(t, 0).Stdout
	key := filepath.Join(s.DataDir, "key")
	clean := map[string]string{url: soc.URL + "\n", hook: hookSecret + "\n", key: string(must(os.ReadFile(key))(t))}
	for name, save := range savings {
		t.Log(name)
		for path, text := range clean {
			check(t, os.WriteFile(path, []byte(save(text)), 0o600))
		}
		s.cli("alert", "test").Want(t, 0, "DELIVERED")
		s.cli("key").Want(t, 0, public)
		testkit.Run(t, "verify", evidence, "--key", file(t, "key.pem", save(public))).Want(t, 0, "the key that you gave")
	}
	check(t, os.WriteFile(hook, []byte("# the SOC's\n"+hookSecret), 0o600))
	doctor(t, "--data-dir", dirWithConfig(t, "alerts: [{name: chat, kind: slack, url: 'env:UNSET'}]")).Want(t, 2, "UNSET, which is not set")
	doctor(t, "--config", url).Want(t, 2, "--data-dir")
	s.cli("doctor").Want(t, 1, "FAIL  configuration", "it has several lines", "leave only the secret in it")
}
