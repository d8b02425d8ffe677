package decoy

import (
	"cmp"
	"context"
	"net/http"
	"strings"

	"github.com/dungeonq/dungeonq/internal/mcpserver"
	"github.com/dungeonq/dungeonq/internal/record"
	"github.com/dungeonq/dungeonq/internal/theme"
	"github.com/dungeonq/dungeonq/internal/web"
)

// twins are the HTTP forms of the four tools. Each has a second, plainer path, for pages that must give nothing away.
var twins = map[string]theme.Op{
	"GET /api/world":          theme.View,
	"POST /api/world/command": theme.Step,
	"GET /api/artifact":       theme.Issue,
	"POST /api/artifact/read": theme.Read,

	"GET /api/workspace":          theme.View,
	"POST /api/workspace/command": theme.Step,
	"GET /api/credential":         theme.Issue,
	"POST /api/credential/read":   theme.Read,
}

// Handler serves MCP and its HTTP twins. Other requests go to pages, once
// recorded if they bear a token. It routes by hand because a mux would answer
// some requests itself, unrecorded.
func (s *Service) Handler(pages http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		route := r.Method + " " + r.URL.Path
		op, isTwin := twins[route]
		isMCP, foreign := mcpserver.At(r.URL.Path), s.site.Admit(r)
		v, err := s.admit(r, web.Bearer(r), "http")
		if err == nil && v.decoy.Kind != MCP {
			err = v.misplaced(route)
		}
		if err != nil {
			// All of /api/ is refused alike, so that a stranger cannot learn which paths exist.
			s.Strangers.Add(1)
			if foreign == nil && !isMCP && !strings.HasPrefix(r.URL.Path, "/api/") {
				pages.ServeHTTP(w, r)
				return
			}
			web.Refuse(w, cmp.Or(foreign, err))
			return
		}
		switch {
		case foreign != nil:
			web.Refuse(w, cmp.Or(v.note(v.call(route, "", nil), record.Code(foreign), false), foreign))
		case isMCP:
			if !v.test {
				v.from.Via = "mcp"
			}
			v.decoy.face.mcp.Serve(w, r, MaxBody, v)
		case isTwin:
			v.twin(w, r, op)
		default:
			if err := v.note(v.call(route, "", nil), "NO_OPERATION", false); err != nil {
				web.Refuse(w, err)
				return
			}
			pages.ServeHTTP(w, r)
		}
	})
}

func (v *visit) twin(w http.ResponseWriter, r *http.Request, op theme.Op) {
	arguments, err := []byte("{}"), error(nil)
	if r.Method == http.MethodPost {
		arguments, err = web.Body(w, r, MaxBody)
	}
	if err != nil {
		web.Refuse(w, cmp.Or(v.note(v.call(v.decoy.face.Service().Tools[op].Name, "", arguments), record.Code(err), true), err))
		return
	}
	result, err := v.use(op, "", arguments)
	if err != nil {
		web.Refuse(w, err)
		return
	}
	web.Send(w, http.StatusOK, result)
}

// Call implements [mcpserver.Caller].
func (v *visit) Call(_ context.Context, m mcpserver.Message) ([]byte, error) {
	op, _ := v.decoy.face.Service().Op(m.Tool) // the transport passes only listed tools
	return v.use(op, m.Client, m.Arguments)
}

// Other implements [mcpserver.Caller].
func (v *visit) Other(_ context.Context, m mcpserver.Message, outcome string) error {
	return v.note(v.call(cmp.Or(m.Tool, m.Method), m.Client, m.Arguments), outcome, m.Method == mcpserver.ToolsCall)
}
