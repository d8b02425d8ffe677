package drive

import (
	"context"
	"net/http"
	"net/http/cookiejar"
	"net/url"

	"github.com/dungeonq/dungeonq/internal/govern"
	"github.com/dungeonq/dungeonq/internal/incident"
	"github.com/dungeonq/dungeonq/internal/record"
	"github.com/dungeonq/dungeonq/internal/server"
	"github.com/dungeonq/dungeonq/internal/web"
)

// An Owner is a client of the Owner API, with a cookie jar of its own.
type Owner struct{ web.Client }

// Credentials are a body that carries a person's proof.
type Credentials struct {
	Username       string `json:"username,omitzero"`
	Password       string `json:"password"`
	OTP            string `json:"otp,omitzero"`
	ManifestDigest string `json:"manifestDigest,omitzero"`
}

// NewOwner returns a client that trusts only the desk's authority. It is not signed in.
func NewOwner(desk server.Endpoint) (*Owner, error) {
	u, err := url.Parse(desk.URL)
	if err != nil {
		return nil, err
	}
	client, err := web.Trusting(desk.CAFile)
	if err != nil {
		return nil, err
	}
	client.Jar, err = cookiejar.New(nil)
	return &Owner{web.Client{HTTP: client, URL: u.Scheme + "://" + u.Host + "/api/v1"}}, err
}

// Get decodes the reply to a GET.
func Get[T any](ctx context.Context, c web.Client, path string) (reply T, err error) {
	err = c.Do(ctx, http.MethodGet, path, nil, &reply)
	return reply, err
}

// Post decodes the reply to a POST.
func Post[T any](ctx context.Context, c web.Client, path string, body any) (reply T, err error) {
	err = c.Do(ctx, http.MethodPost, path, body, &reply)
	return reply, err
}

// Login signs in.
func (o *Owner) Login(ctx context.Context, c Credentials) error {
	return o.Do(ctx, http.MethodPost, "/login", c, nil)
}

// Incidents returns the newest incidents.
func (o *Owner) Incidents(ctx context.Context) ([]incident.Incident, error) {
	list, err := Get[struct {
		Items []incident.Incident `json:"incidents"`
	}](ctx, o.Client, "/incidents?limit=500")
	return list.Items, err
}

// Requests returns the newest requests.
func (o *Owner) Requests(ctx context.Context) ([]record.Request, error) {
	list, err := Get[struct {
		Items []record.Request `json:"requests"`
	}](ctx, o.Client, "/requests?limit=500")
	return list.Items, err
}

// Targets returns the targets.
func (o *Owner) Targets(ctx context.Context) ([]govern.Target, error) {
	list, err := Get[struct {
		Items []govern.Target `json:"targets"`
	}](ctx, o.Client, "/targets")
	return list.Items, err
}

// Journal returns the newest events, newest first.
func (o *Owner) Journal(ctx context.Context) ([]record.Event, error) {
	list, err := Get[struct {
		Items []record.Event `json:"events"`
	}](ctx, o.Client, "/journal?limit=500")
	return list.Items, err
}

// Approve approves the manifest that c names.
func (o *Owner) Approve(ctx context.Context, id string, c Credentials) (record.Request, error) {
	return Post[record.Request](ctx, o.Client, "/requests/"+id+"/approve", c)
}

// Move makes a move that takes no body: apply, refresh, deny or reconcile.
func (o *Owner) Move(ctx context.Context, id, move string) (record.Request, error) {
	return Post[record.Request](ctx, o.Client, "/requests/"+id+"/"+move, struct{}{})
}
