package server

import "github.com/dungeonq/dungeonq/internal/mcpclient"

// Ready is what a server prints once it is listening. It is the one place where these secrets are shown.
type Ready struct {
	DataDir   string              `json:"dataDir"`
	Owner     Endpoint            `json:"owner"`
	Actor     *Endpoint           `json:"actor,omitzero"`
	MCP       Endpoint            `json:"mcp"`
	Assistant *Endpoint           `json:"assistant,omitzero"`
	Origin    *Endpoint           `json:"origin,omitzero"`
	Clients   []mcpclient.Snippet `json:"clients,omitempty"`
}

// An Endpoint is a listener, and what it takes to use it.
type Endpoint struct {
	Name     string `json:"name,omitzero"` // of an MCP server
	URL      string `json:"url"`
	Username string `json:"username,omitzero"`
	Password string `json:"password,omitzero"`
	Token    string `json:"token,omitzero"`
	CAFile   string `json:"caFile,omitzero"`
}

// Ready describes the server. The Owner is sent to the page at home.
func (s *Server) Ready(username, home string) Ready {
	r := Ready{
		DataDir: string(s.Dir),
		Owner:   Endpoint{URL: s.OwnerURL + home, Username: username, Password: s.Password.Reveal(), CAFile: s.Authority.CAFile()},
		MCP:     Endpoint{URL: s.DecoyURL + "/mcp"},
	}
	if s.ActorURL != "" {
		r.Actor = &Endpoint{URL: s.ActorURL + "/"}
	}
	if s.AssistantURL != "" {
		r.Assistant = &Endpoint{URL: s.AssistantURL + "/mcp"}
	}
	return r
}
