package web

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/dungeonq/dungeonq/internal/canon"
	"github.com/dungeonq/dungeonq/internal/record"
	"github.com/dungeonq/dungeonq/internal/secret"
)

const maxReply = 32 << 20

// A Client calls one of our own JSON APIs.
type Client struct {
	HTTP  *http.Client
	URL   string       // what paths are appended to
	Token secret.Value // sent as a bearer, if any
}

// Do sends in, unless it is nil, and decodes the reply into out, unless that
// is. The server's refusal comes back as a [record.Refusal].
func (c Client) Do(ctx context.Context, method, path string, in, out any) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	var body []byte
	if in != nil {
		body = canon.JSON(in)
	}
	request, err := http.NewRequestWithContext(ctx, method, c.URL+path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	if !c.Token.IsZero() {
		request.Header.Set("Authorization", "Bearer "+c.Token.Reveal())
	}
	response, err := c.HTTP.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(io.LimitReader(response.Body, maxReply))
	if err != nil {
		return err
	}
	if response.StatusCode/100 == 2 {
		if out == nil {
			return nil
		}
		return json.Unmarshal(reply, out)
	}
	var refusal record.Refusal
	for class, status := range statuses {
		if status == response.StatusCode && json.Unmarshal(reply, &refusal) == nil && refusal.Code != "" {
			refusal.Class = class
			return &refusal
		}
	}
	return fmt.Errorf("%s %s answered %s", method, c.URL+path, response.Status)
}
