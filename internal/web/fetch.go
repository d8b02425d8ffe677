package web

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"net/http"
	"net/url"

	"github.com/dungeonq/dungeonq/internal/record"
	"github.com/dungeonq/dungeonq/internal/secret"
)

// A Request is a call to an address that the operator chose.
type Request struct {
	Method string
	URL    secret.Value // a chat service's is its only secret, so no error holds it
	Token  secret.Value // sent as a bearer, if any
	Header http.Header
	Body   []byte // JSON, if any
	Limit  int64  // on what is read of the reply; by default a megabyte
}

// A Response is the answer.
type Response struct {
	Status int
	Header http.Header
	Body   []byte // as much as arrived, up to the limit
}

// Fetch makes one request, for as long as ctx allows.
func Fetch(ctx context.Context, client *http.Client, r Request) (Response, error) {
	request, err := http.NewRequestWithContext(ctx, r.Method, r.URL.Reveal(), bytes.NewReader(r.Body))
	if err != nil {
		return Response{}, errors.New("the URL is not valid")
	}
	maps.Copy(request.Header, r.Header)
	if r.Body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	if !r.Token.IsZero() {
		request.Header.Set("Authorization", "Bearer "+r.Token.Reveal())
	}
	response, err := client.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return Response{}, failure.Err
	} else if err != nil {
		return Response{}, err
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(io.LimitReader(response.Body, cmp.Or(r.Limit, 1<<20))) // the status stands even if the rest is cut off
	return Response{response.StatusCode, response.Header, body}, nil
}

// OK reports whether the status is 2xx.
func (r Response) OK() bool { return r.Status/100 == 2 }

// Refusal returns what [Refuse] sent, if that is what this is.
func (r Response) Refusal() (*record.Refusal, bool) {
	refusal, ok := record.ParseRefusal(r.Body)
	for class, status := range statuses {
		if ok && status == r.Status {
			refusal.Class = class
			return refusal, true
		}
	}
	return nil, false
}
