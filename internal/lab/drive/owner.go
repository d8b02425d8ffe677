package drive

import (
	"context"
	"fmt"
	"net/http"
	"net/http/cookiejar"
	"net/url"

	"github.com/dungeonq/dungeonq/internal/audit/record"
	"github.com/dungeonq/dungeonq/internal/base/web"
	"github.com/dungeonq/dungeonq/internal/detect/incident"
	"github.com/dungeonq/dungeonq/internal/respond/approval"
	"github.com/dungeonq/dungeonq/internal/server"
)

// An Owner is a client of the Owner API, with a cookie jar, and so a session, of its own.
// A refusal by the server is returned unchanged, so that callers can compare its code.
type Owner struct{ web.Client }

// Credentials are the body of a request to sign in or to approve. Only an approval has a ManifestDigest.
type Credentials struct {
	Username       string `json:"username,omitzero"`
	Password       string `json:"password"`
	OTP            string `json:"otp,omitzero"`
	ManifestDigest string `json:"manifestDigest,omitzero"`
}

// NewOwner returns a client that trusts only the desk's certificate authority. It is not yet signed in.
func NewOwner(desk server.Endpoint) (*Owner, error) {
	u, err := url.Parse(desk.URL)
	if err != nil {
		return nil, fmt.Errorf("parse the desk's address: %w", err)
	}
	client, err := web.ClientTrusting(desk.CAFile)
	if err != nil {
		return nil, fmt.Errorf("load the desk's certificate authority: %w", err)
	}
	client.Jar, err = cookiejar.New(nil)
	if err != nil {
		return nil, fmt.Errorf("create a cookie jar: %w", err)
	}
	return &Owner{web.Client{HTTP: client, URL: u.Scheme + "://" + u.Host + "/api/v1"}}, nil
}

// Get sends a GET request, and decodes the JSON reply as a T.
func Get[T any](ctx context.Context, c web.Client, path string) (reply T, err error) {
	err = c.Do(ctx, http.MethodGet, path, nil, &reply)
	return reply, err
}

// Post sends body as JSON in a POST request, and decodes the reply as a T.
func Post[T any](ctx context.Context, c web.Client, path string, body any) (reply T, err error) {
	err = c.Do(ctx, http.MethodPost, path, body, &reply)
	return reply, err
}

// Login signs in. The client's later requests belong to that session.
func (o *Owner) Login(ctx context.Context, c Credentials) error {
	return o.Do(ctx, http.MethodPost, "/login", c, nil)
}

// Incidents returns the newest 500 incidents.
func (o *Owner) Incidents(ctx context.Context) ([]incident.Incident, error) {
	list, err := Get[struct {
		Items []incident.Incident `json:"incidents"`
	}](ctx, o.Client, "/incidents?limit=500")
	return list.Items, err
}

// Requests returns the newest 500 requests.
func (o *Owner) Requests(ctx context.Context) ([]record.Request, error) {
	list, err := Get[struct {
		Items []record.Request `json:"requests"`
	}](ctx, o.Client, "/requests?limit=500")
	return list.Items, err
}

// Targets returns every target, with its current state.
func (o *Owner) Targets(ctx context.Context) ([]approval.Target, error) {
	list, err := Get[struct {
		Items []approval.Target `json:"targets"`
	}](ctx, o.Client, "/targets")
	return list.Items, err
}

// Journal returns the newest 500 events, newest first.
func (o *Owner) Journal(ctx context.Context) ([]record.Event, error) {
	list, err := Get[struct {
		Items []record.Event `json:"events"`
	}](ctx, o.Client, "/journal?limit=500")
	return list.Items, err
}

// Approve approves the request with this id, provided that its manifest has the digest in c.
func (o *Owner) Approve(ctx context.Context, id string, c Credentials) (record.Request, error) {
	return Post[record.Request](ctx, o.Client, "/requests/"+id+"/approve", c)
}

// Move performs one of the actions on a request that take no arguments: apply, refresh, deny or reconcile.
func (o *Owner) Move(ctx context.Context, id, action string) (record.Request, error) {
	return Post[record.Request](ctx, o.Client, "/requests/"+id+"/"+action, struct{}{})
}
