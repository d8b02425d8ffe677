package plant

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dungeonq/dungeonq/internal/decoy"
	"github.com/dungeonq/dungeonq/internal/ingest"
	"github.com/dungeonq/dungeonq/internal/mcpclient"
	"github.com/dungeonq/dungeonq/internal/secret"
	"github.com/dungeonq/dungeonq/internal/store"
	"github.com/dungeonq/dungeonq/internal/theme"
)

// Settings.
const (
	decoyURL  = "decoy url"
	baitHosts = "bait hosts"
)

// Register notes what a process without the server's configuration needs to
// make bait. A theme stays after it has left the configuration, for its decoys' sake.
func Register(tx *store.Tx, url string, themes []*theme.Theme) {
	store.Set(tx, decoyURL, url)
	for _, t := range themes {
		tx.Exec(`INSERT INTO theme VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET body = $2`, t.Name, string(t.Source()))
	}
}

// Hosts adds names to those that bait may point at, and returns them all. Bait outlasts a change of address.
func Hosts(tx *store.Tx, names []string) []string {
	earlier, err := store.Setting(tx, baitHosts)
	tx.Fail(err)
	all := slices.Compact(slices.Sorted(slices.Values(append(strings.Fields(earlier), names...))))
	store.Set(tx, baitHosts, strings.Join(all, " "))
	return all
}

// Themes returns the built-in themes and the operator's, by name.
func Themes(r store.Reader) (map[string]*theme.Theme, error) {
	themes := map[string]*theme.Theme{}
	for _, t := range theme.BuiltIn() {
		themes[t.Name] = t
	}
	return themes, store.Each(r, store.Column[[]byte], func(file []byte) error {
		t, err := theme.Parse("a stored theme", file)
		if err == nil {
			themes[t.Name] = t
		}
		return err
	}, `SELECT body FROM theme`)
}

// Offered names the themes that can be planted, which is none where no listener serves decoys.
func Offered(r store.Reader) ([]string, error) {
	if base, err := store.Setting(r, decoyURL); base == "" {
		return nil, err
	}
	themes, err := Themes(r)
	return slices.Sorted(maps.Keys(themes)), err
}

// Bait is a decoy with what to leave where it will be found. Nothing in Files
// names the decoy, or says what it is.
type Bait struct {
	decoy.Decoy
	Status string              `json:"status"` // planted, unchanged, updated or revoked
	URL    string              `json:"url"`
	Token  string              `json:"token"`
	Files  []mcpclient.Snippet `json:"bait,omitempty"`
}

func (b *Bait) fill(base string, token secret.Value, t *theme.Theme, files bool) {
	if b.RevokedAt != 0 {
		return
	}
	b.URL, b.Token = base+"/mcp", token.Reveal()
	if b.Kind != decoy.MCP {
		b.URL = base + ingest.Path + b.Token
	}
	if b.Kind != decoy.MCP || !files {
		return
	}
	// Our own bridge would name us, so stdio clients get the one that real configurations use.
	s := mcpclient.Setup{Name: t.Server, URL: b.URL, Token: token, Stdio: mcpclient.Entry{
		Command: "npx", Args: []string{"-y", "mcp-remote@0.18.3", b.URL, "--header", "Authorization:${AUTH_HEADER}"},
		Env: map[string]string{"AUTH_HEADER": "Bearer " + b.Token},
	}}
	if strings.HasPrefix(b.URL, "http:") {
		s.Stdio.Args = append(s.Stdio.Args, "--allow-http")
	}
	b.Files = append(s.Snippets(), mcpclient.Snippet{
		Client: "env", File: ".env", Text: fmt.Sprintf("%s=%s\n%s=%s\n", s.Variable("MCP_URL"), b.URL, s.Variable("TOKEN"), b.Token),
	})
}
