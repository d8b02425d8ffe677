package web

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/dungeonq/dungeonq/internal/base/canon"
	"github.com/dungeonq/dungeonq/internal/base/secret"
)

const maxReply = 32 << 20

// A Client calls one of our own JSON APIs.
type Client struct {
	HTTP  *http.Client
	URL   string       // what paths are appended to
	Token secret.Value // sent as a bearer, if any
}

// Do sends in as JSON and decodes the reply into out. Either may be nil.
// If the server refuses, the error is a [refusal.Error].
func (c Client) Do(ctx context.Context, method, path string, in, out any) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	request := Request{Method: method, URL: secret.New(c.URL + path), Token: c.Token, Limit: maxReply}
	if in != nil {
		request.Body = canon.JSON(in)
	}
	response, err := Fetch(ctx, c.HTTP, request)
	switch {
	case err != nil:
		return fmt.Errorf("%s %s: %w", method, c.URL+path, err)
	case response.OK() && out == nil:
		return nil
	case response.BodyErr != nil:
		return fmt.Errorf("%s %s answered HTTP %d, but %w", method, c.URL+path, response.Status, response.BodyErr)
	case response.OK():
		return json.Unmarshal(response.Body, out)
	}
	if refused, ok := response.Refusal(); ok {
		return refused
	}
	return fmt.Errorf("%s %s answered HTTP %d", method, c.URL+path, response.Status)
}
