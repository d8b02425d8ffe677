package decoy

import (
	"embed"
	"net/http"

	"github.com/dungeonq/dungeonq/internal/web"
)

//go:embed static
var static embed.FS

// Page serves a lab's page for one presentation, and no other's files.
// Loading it is no contact: it holds nothing until a token is pasted.
func Page(presentation string) http.Handler {
	files := map[string]string{
		"/": presentation + ".html", "/page.js": presentation + ".js", "/client.js": "client.js", "/page.css": "page.css",
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		file, ok := files[r.URL.Path]
		if !ok || r.Method != http.MethodGet && r.Method != http.MethodHead {
			web.NotFound(w, r)
			return
		}
		web.PageHeaders(w)
		http.ServeFileFS(w, r, static, "static/"+file)
	})
}
