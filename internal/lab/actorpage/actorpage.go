// Package actorpage is the page on which a person plays the Actor in the defense lab.
package actorpage

import (
	"embed"
	"net/http"

	"github.com/dungeonq/dungeonq/internal/base/web"
)

//go:embed static
var static embed.FS

// Handler serves the page for one presentation, and no other's files.
// Loading it is no contact: it holds nothing until a token is pasted.
func Handler(presentation string) http.Handler {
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
