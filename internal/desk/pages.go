package desk

import (
	"bytes"
	"embed"
	"errors"
	"html/template"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"

	"github.com/dungeonq/dungeonq/internal/auth"
	"github.com/dungeonq/dungeonq/internal/govern"
	"github.com/dungeonq/dungeonq/internal/page"
	"github.com/dungeonq/dungeonq/internal/record"
	"github.com/dungeonq/dungeonq/internal/store"
	"github.com/dungeonq/dungeonq/internal/web"
)

//go:embed pages static
var files embed.FS

var templates = sync.OnceValue(func() *template.Template {
	return template.Must(page.Templates().ParseFS(files, "pages/*.html"))
})

// A screen is one page. Pages only read: every button calls the Owner API, so
// there is no shortcut around it.
type screen struct {
	path, title string
	template    string
	load        func(*call) (any, error) // nil for a page that needs no session
}

func (d *Desk) screens() []screen {
	return []screen{
		{"/{$}", "Workbench", "home", d.home},
		{"/defense", "Defense", "incident", d.latestIncident},
		{"/assistant", "Assistant", "assistant", d.assistantPage},
		{"/incidents", "Incidents", "incidents", from(d.incidents)},
		{"/incidents/{id}", "Incident", "incident", d.incidentPage},
		{"/requests", "Requests", "requests", from(d.requests)},
		{"/requests/{id}", "Request", "request", from(d.request)},
		{"/decoys", "Decoys", "decoys", d.decoysPage},
		{"/decoys/{id}", "Decoy", "decoy", d.decoyPage},
		{"/targets", "Targets", "targets", from(d.targets)},
		{"/alerts", "Alerts", "alerts", from(d.alerts)},
		{"/journal", "Journal", "journal", from(d.journal)},
		{"/members", "Members", "members", d.membersPage},
		{"/account", "Account", "account", from(d.account)},
		{"/join", "Join", "join", nil},
	}
}

// from gives a page what the API gives.
func from[T any](get func(*call) (T, error)) func(*call) (any, error) {
	return func(c *call) (any, error) { return get(c) }
}

// A link is one entry of the navigation.
type link struct{ Path, Title string }

func (d *Desk) navigation() []link {
	links := []link{{"/", "Workbench"}}
	if d.Rehearsal != nil {
		links = append(links, link{"/assistant", "Assistant"})
	} else if d.Truth != nil {
		links = append(links, link{"/defense", "Defense"})
	}
	return append(links, []link{
		{"/incidents", "Incidents"}, {"/requests", "Requests"}, {"/decoys", "Decoys"}, {"/targets", "Targets"},
		{"/alerts", "Alerts"}, {"/journal", "Journal"}, {"/members", "Members"},
	}...)
}

// A frame is what every template is given.
type frame struct {
	Title, Path, Query string
	Navigation         []link
	Now                int64 // countdowns run on the server's clock
	Lab                bool
	Member             auth.Member // zero if nobody is signed in
	Enrolling          bool        // the member must set up a second factor, and sees nothing else
	WhyNoPasskeys      string      // empty where passkeys work
	Warnings           []string
	Data               any
	desk               *Desk
	read               store.Reader
	Body               template.HTML
}

var rightNames = map[string]auth.Right{"ask": auth.Ask, "triage": auth.Triage, "apply": auth.Apply, "decide": auth.Decide}

// May says whether to offer a control. The API decides whether it works.
func (f frame) May(right string) bool { return f.Member.Role.May(rightNames[right]) }

// UsesPasskey says whether the member has a passkey that works on this page.
func (f frame) UsesPasskey() bool { return f.Member.Passkeys > 0 && f.WhyNoPasskeys == "" }

// Refusals returns the counts of a request's refused moves.
func (f frame) Refusals(id string) ([]govern.RefusalCount, error) { return govern.Refusals(f.read, id) }

// With returns the frame around a part of its data, for a template within a page.
func (f frame) With(data any) frame {
	f.Data = data
	return f
}

func (d *Desk) pages(mux *http.ServeMux) {
	for _, s := range d.screens() {
		mux.HandleFunc("GET "+s.path, func(w http.ResponseWriter, r *http.Request) { d.show(w, r, s) })
	}
	mux.HandleFunc("GET /static/{file}", func(w http.ResponseWriter, r *http.Request) {
		web.PageHeaders(w)
		http.ServeFileFS(w, r, files, "static/"+r.PathValue("file"))
	})
	mux.HandleFunc("GET /static/style.css", func(w http.ResponseWriter, _ *http.Request) {
		web.PageHeaders(w)
		w.Header().Set("Content-Type", "text/css; charset=utf-8")
		_, _ = io.WriteString(w, page.Style) // a client that left cannot be told
	})
}

// notFound gives a browser a page, and a program the usual refusal.
func (d *Desk) notFound(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodGet || strings.HasPrefix(r.URL.Path, "/api/") || !strings.Contains(r.Header.Get("Accept"), "text/html") {
		web.NotFound(w, r)
		return
	}
	d.show(w, r, screen{title: "Not found", load: func(*call) (any, error) { return nil, web.ErrNotFound }})
}

// loadPage fills the frame with what the signed-in member may see of the screen.
func (d *Desk) loadPage(w http.ResponseWriter, r *http.Request, s screen, f *frame) error {
	c, err := d.admit(w, r, auth.Read, r.Header.Get("X-Refresh") == "")
	if err != nil {
		return err
	}
	f.Member = c.session.Member()
	enrolment, due, err := enrolmentDue(c)
	if err != nil {
		return err
	}
	if due {
		f.Enrolling, f.Data = true, enrolment
		return nil
	}
	if f.Warnings, err = d.warnings(c); err != nil {
		return err
	}
	f.Data, err = s.load(c)
	return err
}

func (d *Desk) show(w http.ResponseWriter, r *http.Request, s screen) {
	f := frame{desk: d, Title: s.title, Path: r.URL.Path, Now: d.DB.Now().UnixMilli(), Lab: d.Installation.Profile == record.Synthetic}
	f.Query, f.Navigation, f.read = r.URL.Query().Get("q"), d.navigation(), d.DB.Read(r.Context())
	f.WhyNoPasskeys = d.People.WhyNoPasskeys((&url.URL{Host: r.Host}).Hostname())
	var err error
	if s.load != nil {
		err = d.loadPage(w, r, s, &f)
	}
	status := http.StatusOK
	switch {
	case errors.Is(err, auth.ErrSignIn):
		s.template, f.Title = "login", "Sign in"
	case f.Enrolling:
		s.template, f.Title = "enrol", "Set up a second factor"
	case err != nil:
		refusal := web.Public(err)
		s.template, f.Data, status = "failure", refusal, web.Status(refusal)
	}
	var body, whole bytes.Buffer
	err = templates().ExecuteTemplate(&body, s.template, f)
	f.Body = template.HTML(body.String()) //nolint:gosec // a template's own output
	if err := errors.Join(err, templates().ExecuteTemplate(&whole, "layout", f)); err != nil {
		web.Refuse(w, err)
		return
	}
	web.PageHeaders(w)
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_, _ = whole.WriteTo(w) // a client that left cannot be told
}
