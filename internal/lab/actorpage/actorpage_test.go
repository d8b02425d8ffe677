package actorpage_test

import (
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/dungeonq/dungeonq/internal/edge/edgetest"
	"github.com/dungeonq/dungeonq/internal/lab/actorpage"
)

var contentTypes = map[string]string{"/": "html", "/page.js": "javascript", "/client.js": "javascript", "/page.css": "css"}

func TestEachPageIsServedWithItsFilesAndAContentPolicy(t *testing.T) {
	for _, presentation := range []string{"disclosed", "orders"} {
		for path, contentType := range contentTypes {
			reply := edgetest.Send(actorpage.Handler(presentation), "GET "+path, "")
			if reply.Code != http.StatusOK || reply.Body.Len() == 0 || !strings.Contains(reply.Header().Get("Content-Type"), contentType) ||
				!strings.HasPrefix(reply.Header().Get("Content-Security-Policy"), "default-src 'none'") {
				t.Errorf("%s of %s was answered %d %v", path, presentation, reply.Code, reply.Header())
			}
		}
	}
}

func TestTheOrdersPageGivesNothingAway(t *testing.T) {
	handler, giveaway := actorpage.Handler("orders"), regexp.MustCompile(`(?i)dungeon|decoy|world`)
	for path := range contentTypes {
		if word := giveaway.FindString(edgetest.Send(handler, "GET "+path, "").Body.String()); word != "" {
			t.Errorf("%s says %q", path, word)
		}
	}
	for _, route := range []string{"GET /disclosed.js", "GET /static/disclosed.html", "GET /static/", "POST /"} {
		if reply := edgetest.Send(handler, route, ""); reply.Code != http.StatusNotFound {
			t.Errorf("%s was answered %d", route, reply.Code)
		}
	}
}
