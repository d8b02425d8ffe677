// Package desktest runs a desk in memory, for the tests of the desk and of its extensions.
package desktest

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/dungeonq/dungeonq/internal/audit/journal"
	"github.com/dungeonq/dungeonq/internal/audit/record"
	"github.com/dungeonq/dungeonq/internal/base/database"
	"github.com/dungeonq/dungeonq/internal/base/keyring"
	"github.com/dungeonq/dungeonq/internal/base/secret"
	"github.com/dungeonq/dungeonq/internal/base/testkit"
	"github.com/dungeonq/dungeonq/internal/base/web"
	"github.com/dungeonq/dungeonq/internal/desk"
	"github.com/dungeonq/dungeonq/internal/desk/auth"
	"github.com/dungeonq/dungeonq/internal/desk/auth/authtest"
	"github.com/dungeonq/dungeonq/internal/detect/alert"
	"github.com/dungeonq/dungeonq/internal/detect/plant"
	"github.com/dungeonq/dungeonq/internal/respond/approval"
	"github.com/dungeonq/dungeonq/internal/respond/target"
)

// Host is the name at which the desk is reached.
const Host = "desk.example.com"

// A Desk is a desk over a new installation.
type Desk struct {
	*desk.Desk
	Clock testkit.Clock

	t       *testing.T
	handler http.Handler
}

// New returns a desk that has these targets, and no member, decoy or alert channel.
func New(t *testing.T, extension desk.Extension, targets ...target.Target) *Desk {
	t.Helper()
	keyFile := filepath.Join(t.TempDir(), "key")
	if err := keyring.Create(keyFile); err != nil {
		t.Fatal(err)
	}
	ring, err := keyring.Load(keyFile)
	if err != nil {
		t.Fatal(err)
	}
	d := &Desk{t: t}
	db := testkit.DB(t, d.Clock.Now)
	noDecoyKey := func(database.Reader, string) (secret.Value, error) { return secret.Value{}, nil }
	d.Desk = desk.New(desk.Dependencies{
		Installation: journal.Installation{ID: "installation-1", Profile: record.Live, KeyID: ring.ID()},
		DB:           db,
		Checkpointer: journal.Checkpointer{DB: db, Key: ring.Evidence(), Anchor: filepath.Join(t.TempDir(), "anchor")},
		Auth:         auth.NewService(db, ring, authtest.Collaborators{}),
		Approvals:    approval.NewService(db, ring, alert.NewOutbox(db), noDecoyKey, approval.Process{}, targets),
		URL:          "https://" + Host,
		Site:         web.Site{Names: []string{Host}},
		Planter:      plant.NewPlanter(db, ring, nil),
		Metrics:      http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "some metrics") }),
	}, extension)
	testkit.Write(t, db, func(tx *database.Tx) {
		journal.Install(tx, d.Installation)
		d.Checkpointer.Begin(tx, d.Installation.ID, record.Checkpoint{})
		d.Approvals.RegisterTargets(tx)
	})
	d.handler = d.Handler()
	return d
}

// A Client sends requests to the desk, each with the same headers.
type Client struct {
	Header http.Header
	Member *authtest.Member // nil for a stranger
	desk   *Desk
}

// Stranger returns a client with no session.
func (d *Desk) Stranger() *Client { return &Client{Header: http.Header{}, desk: d} }

// SignIn adds a member who is named after their role, and returns a client with their session.
func (d *Desk) SignIn(role auth.Role) *Client {
	d.t.Helper()
	c := d.Stranger()
	c.Member = authtest.SignIn(d.t, d.DB, d.Auth, string(role), role)
	c.Header.Set("Cookie", "__Host-session-1="+c.Member.Token.Reveal())
	return c
}

// Get requests a path, or a whole URL.
func (c *Client) Get(path string) Reply { return c.Do(http.MethodGet, path, "") }

// Post sends a body to a path.
func (c *Client) Post(path, body string) Reply { return c.Do(http.MethodPost, path, body) }

// Do sends any request.
func (c *Client) Do(method, path, body string) Reply {
	url := path
	if strings.HasPrefix(path, "/") {
		url = c.desk.URL + path
	}
	request := httptest.NewRequestWithContext(c.desk.t.Context(), method, url, strings.NewReader(body))
	request.Header = c.Header.Clone()
	reply := Reply{ResponseRecorder: httptest.NewRecorder(), t: c.desk.t, request: method + " " + path}
	c.desk.handler.ServeHTTP(reply.ResponseRecorder, request)
	return reply
}

// A Reply is the desk's answer to one request.
type Reply struct {
	*httptest.ResponseRecorder
	t       *testing.T
	request string
}

// Want fails the test unless the reply has this status, and its body holds each of the texts.
func (r Reply) Want(status int, texts ...string) Reply {
	r.t.Helper()
	if r.Code != status {
		r.t.Fatalf("%s: status %d, want %d: %s", r.request, r.Code, status, r.Body)
	}
	for _, text := range texts {
		if !strings.Contains(r.Body.String(), text) {
			r.t.Fatalf("%s: the body lacks %q: %s", r.request, text, r.Body)
		}
	}
	return r
}

// Without fails the test if the body holds the text.
func (r Reply) Without(text string) Reply {
	r.t.Helper()
	if strings.Contains(r.Body.String(), text) {
		r.t.Fatalf("%s: the body holds %q: %s", r.request, text, r.Body)
	}
	return r
}

// Decode parses the body as JSON.
func (r Reply) Decode(into any) {
	r.t.Helper()
	if err := json.Unmarshal(r.Body.Bytes(), into); err != nil {
		r.t.Fatalf("%s: %v", r.request, err)
	}
}
