package mcpclient

import (
	"fmt"
	"strings"

	"github.com/dungeonq/dungeonq/internal/canon"
	"github.com/dungeonq/dungeonq/internal/secret"
)

// A Snippet is one client's configuration for one endpoint. It holds the token.
type Snippet struct {
	Client string `json:"client"`
	File   string `json:"file"`
	Text   string `json:"text"`
}

// Clients are the names of those that [Setup.Snippets] knows.
var Clients = []string{"claude-code", "claude-desktop", "cursor", "vscode", "codex"}

// A Setup is an endpoint as a client should know it.
type Setup struct {
	Name  string // of the entry: letters, digits and hyphens
	URL   string
	Token secret.Value
	Stdio Entry // how a client that speaks only stdio reaches it
}

// An Entry is one server in a client's JSON configuration.
type Entry struct {
	Type    string            `json:"type,omitzero"`
	URL     string            `json:"url,omitzero"`
	Headers map[string]string `json:"headers,omitzero"`
	Command string            `json:"command,omitzero"`
	Args    []string          `json:"args,omitzero"`
	Env     map[string]string `json:"env,omitzero"`
}

// Snippets returns the configuration of each of [Clients], ready to paste.
func (s Setup) Snippets() []Snippet {
	authorization := "Bearer " + s.Token.Reveal()
	bare := Entry{URL: s.URL, Headers: map[string]string{"Authorization": authorization}}
	typed := bare
	typed.Type = "http"
	under := func(key string, e Entry) string {
		return string(canon.Indented(map[string]map[string]Entry{key: {s.Name: e}}))
	}
	return []Snippet{
		{"claude-code", ".mcp.json", under("mcpServers", typed)},
		{"claude-desktop", "claude_desktop_config.json", under("mcpServers", s.Stdio)},
		{"cursor", ".cursor/mcp.json", under("mcpServers", bare)},
		{"vscode", ".vscode/mcp.json", under("servers", typed)},
		{"codex", "~/.codex/config.toml",
			fmt.Sprintf("# In the environment: %s=%s\n[mcp_servers.%s]\nurl = %s\nbearer_token_env_var = %[1]q\n",
				s.Variable("TOKEN"), s.Token.Reveal(), s.Name, canon.JSON(s.URL))},
	}
}

// Variable names an environment variable of the endpoint's.
func (s Setup) Variable(what string) string {
	return strings.ToUpper(strings.ReplaceAll(s.Name, "-", "_")) + "_" + what
}
