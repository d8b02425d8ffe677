package desk

import (
	"fmt"
	"html/template"
	"io/fs"

	"github.com/dungeonq/dungeonq/internal/audit/page"
)

// An Extension adds routes, pages and parts of pages to a desk. Its routes and pages are served like
// the desk's own, behind the same checks of host, origin, session and role.
type Extension struct {
	// Routes are added to the Owner API. Make them with [Get] and [Post].
	Routes []Route
	Pages  []Page
	// Navigation is inserted after the link to the home page.
	Navigation []Link

	// Templates holds files that match pages/*.html. They define the templates of the extension's
	// pages, and can use any of the desk's. They can also fill these parts of the desk's own pages, by
	// defining a template of the same name:
	//
	//	badge                          beside the product's name, on every page
	//	sign-in-hint                   below the sign-in form
	//	no-alerts-hint                 on the alerts page, while it is empty
	//	beside-what-the-actor-is-told  on an incident's page
	//
	// Such a part is given the same value as the page that it is in.
	Templates fs.FS
	// Funcs are the functions that Templates call, besides those that every template has.
	Funcs template.FuncMap
}

// parseTemplates parses the desk's templates and then the extension's, so that the extension's definitions win.
func (e Extension) parseTemplates() (*template.Template, error) {
	templates, err := page.Templates().ParseFS(files, "pages/*.html")
	if err != nil {
		return nil, fmt.Errorf("parse the desk's templates: %w", err)
	}
	if e.Templates == nil {
		return templates, nil
	}
	templates, err = templates.Funcs(e.Funcs).ParseFS(e.Templates, "pages/*.html")
	if err != nil {
		return nil, fmt.Errorf("parse the templates of the desk's extension: %w", err)
	}
	return templates, nil
}
