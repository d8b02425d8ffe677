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
	Name      string `json:"name,omitzero"` // of an MCP server
	URL       string `json:"url"`           // where it is bound
	PublicURL string `json:"publicUrl,omitzero"`
	Username  string `json:"username,omitzero"`
	Password  string `json:"password,omitzero"`
	Token     string `json:"token,omitzero"`
	CAFile    string `json:"caFile,omitzero"`
}

func (l *listener) endpoint(path string) *Endpoint {
	if l == nil {
		return nil
	}
	e := &Endpoint{URL: l.url() + path, CAFile: l.caFile}
	if l.PublicURL != "" {
		e.PublicURL = l.PublicURL + path
	}
	return e
}

// Ready describes the server. The Owner is sent to the page at home.
func (s *Server) Ready(username, home string) Ready {
	r := Ready{
		DataDir: string(s.Dir), Owner: *s.owner.endpoint(home), Actor: s.actor.endpoint("/"), Assistant: s.assistants.endpoint("/mcp"),
	}
	r.Owner.Username, r.Owner.Password = username, s.Password.Reveal()
	if s.decoys != nil {
		r.MCP = *s.decoys.endpoint("/mcp")
	}
	return r
}
