// Package page is the look and the words that the desk and the static report
// share, so that a request reads the same before and after it is exported.
package page

import (
	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"embed"
	"html/template"
	"time"

	"github.com/dungeonq/dungeonq/internal/canon"
	"github.com/dungeonq/dungeonq/internal/world"
)

// Style is the style sheet.
//
//go:embed style.css
var Style string

//go:embed parts.html
var parts embed.FS

// Templates returns a new set that holds the shared parts and functions.
func Templates() *template.Template {
	return template.Must(template.New("").Funcs(template.FuncMap{
		"when":     func(millis int64) string { return time.UnixMilli(millis).UTC().Format("2006-01-02 15:04:05 UTC") },
		"clock":    func(millis int64) string { return time.UnixMilli(millis).UTC().Format("15:04:05") },
		"text":     canon.Printable,
		"words":    Words,
		"tone":     tone,
		"count":    Count,
		"story":    Story,
		"readback": func(name string) string { return readbacks[name] },
		"next":     func(n int64) int64 { return n + 1 },
		"json":     func(v any) string { return string(canon.Indented(v)) },
		"map":      func(s *world.State) template.HTML { return template.HTML(drawMap(s)) }, //nolint:gosec // drawMap escapes its text
	}).ParseFS(parts, "parts.html"))
}

// Count gives "1 call" or "1,204 calls".
func Count(n any, noun string) string {
	number := message.NewPrinter(language.English).Sprint(n)
	if number == "1" {
		return "1 " + noun
	}
	return number + " " + noun + "s"
}
