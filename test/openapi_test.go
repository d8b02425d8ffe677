package test

import (
	"fmt"
	"maps"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/dungeonq/dungeonq/internal/canon"
	"github.com/dungeonq/dungeonq/internal/desk"
	"github.com/dungeonq/dungeonq/internal/record"
	"github.com/dungeonq/dungeonq/internal/schema"
	"github.com/dungeonq/dungeonq/internal/testkit"
)

func operationOf(r desk.Route) string {
	content := func(s schema.Schema) string {
		return fmt.Sprintf(`"content":{"application/json":{"schema":%s}}`, canon.Bytes(s))
	}
	reply, more := content(r.Out()), ""
	if kind := map[string]string{"/export": "application/zip", "/calls.csv": "text/csv"}[r.Path]; kind != "" {
		reply = fmt.Sprintf(`"content":{%q:{}}`, kind)
	}
	if r.In != nil {
		in := r.In()
		in.Required = nil // a missing field is refused by the rule that needs it
		more += `"requestBody":{` + content(in) + "},"
	}
	if strings.Contains(r.Path, "{id}") {
		more += `"parameters":[{"name":"id","in":"path","required":true,"schema":{"type":"string"}}],`
	}
	if r.Right == 0 {
		more += `"security":[],`
	} else if strings.HasPrefix(r.Path, "/observer/") {
		more += `"security":[{"token":[]}],`
	}
	return fmt.Sprintf(`%q:{%s"responses":{"200":{"description":"Done",%s},"default":{"description":"Refused",%s}}}`,
		strings.ToLower(r.Method), more, reply, content(schema.Of[record.Refusal]()))
}

// The description is made from the routes and their Go types, one path to a line.
func TestOpenAPIFollowsTheRoutes(t *testing.T) {
	t.Parallel()
	operations, paths := map[string][]string{}, []string(nil)
	for _, r := range new(desk.Desk).Routes() {
		operations[r.Path] = append(operations[r.Path], operationOf(r))
	}
	for _, path := range slices.Sorted(maps.Keys(operations)) {
		paths = append(paths, fmt.Sprintf("%q:{%s}", path, strings.Join(operations[path], ",")))
	}
	o := defenseLab(t).owner()
	cookie := o.HTTP.Jar.Cookies(must(url.Parse(o.URL))(t))[0].Name
	text := fmt.Sprintf(`{"openapi":"3.1.0","info":{"title":"DungeonQ Owner API","version":"1"},"servers":[{"url":"/api/v1"}],"security":[{"session":[]}],
"components":{"securitySchemes":{"token":{"type":"http","scheme":"bearer"},"session":{"type":"apiKey","in":"cookie","name":%q,"description":"The cookie that /login sets. ID differs between installations."}}},
"paths":{
%s
}}
`, regexp.MustCompile(`[0-9a-f]{8,}|\d{4,}`).ReplaceAllString(cookie, "ID"), strings.Join(paths, ",\n"))
	parsed[any](t, text)
	testkit.Golden(t, filepath.Join(testkit.Root(t), "docs", "openapi.json"), []byte(text))
}
