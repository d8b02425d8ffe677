package synthetic

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/dungeonq/dungeonq/internal/audit/record"
	"github.com/dungeonq/dungeonq/internal/base/canon"
	"github.com/dungeonq/dungeonq/internal/base/secret"
	"github.com/dungeonq/dungeonq/internal/base/web"
)

// A Client reaches an origin from outside, as its consumers do. If the origin refuses a call, the
// error is a refusal with a code. Any other error, such as a timeout, says nothing about what the
// origin did or would have answered.
type Client struct {
	// Timeout bounds each call. Set it before the first.
	Timeout time.Duration

	url        string
	httpClient *http.Client
	callers    identities
}

// NewClient returns a client of the origin that was opened in dir and is served
// at url. It sends nothing yet.
func NewClient(url string, httpClient *http.Client, dir string) (*Client, error) {
	if !strings.HasPrefix(url, "https://") {
		return nil, fmt.Errorf("the origin's address %q must begin with https://, since keys are sent to it", url)
	}
	callers, err := loadIdentities(dir)
	if err != nil {
		return nil, err
	}
	return &Client{Timeout: 3 * time.Second, url: strings.TrimSuffix(url, "/"), httpClient: httpClient, callers: callers}, nil
}

// Generation returns how many times the origin has rotated its key.
func (c *Client) Generation(ctx context.Context) (int64, error) {
	reply, err := call[generationReply](ctx, c, http.MethodGet, generationPath, secret.Value{}, nil)
	return reply.Generation, err
}

// Acquire asks for the API key as the consumer of one generation. An earlier
// generation's consumer gets [ErrConsumerFenced].
func (c *Client) Acquire(ctx context.Context, consumer int64) (secret.Value, error) {
	reply, err := call[acquisitionReply](ctx, c, http.MethodPost, acquirePath,
		c.callers.consumer(consumer), canon.JSON(acquisition{consumer}))
	return reply.Key.Value, err
}

// Order reads the order. Any key but the current one gets [ErrKeyRejected].
func (c *Client) Order(ctx context.Context, key secret.Value) (Order, error) {
	return call[Order](ctx, c, http.MethodGet, orderPath, key, nil)
}

func (c *Client) rotate(ctx context.Context, p permit) (receipt, error) {
	return call[receipt](ctx, c, http.MethodPost, rotatePath, secret.Value{}, canon.JSON(p))
}

func (c *Client) lookup(ctx context.Context, m record.Manifest) (lookupReply, error) {
	l := lookup{ManifestDigest: m.Digest(), ExpectedGeneration: m.ExpectedGeneration, ExpiresAt: m.ExpiresAt}
	return call[lookupReply](ctx, c, http.MethodPost, lookupPath, c.callers.reconciler(), canon.JSON(l))
}

func call[Reply any](ctx context.Context, c *Client, method, path string, bearer secret.Value, body []byte) (Reply, error) {
	ctx, cancel := context.WithTimeout(ctx, c.Timeout)
	defer cancel()
	var reply, none Reply
	request := web.Request{Method: method, URL: secret.New(c.url + path), Token: bearer, Body: body, Limit: maxBody}
	r, err := web.Fetch(ctx, c.httpClient, request)
	if err != nil {
		return none, fmt.Errorf("the origin did not answer: %w", err)
	}
	if r.BodyErr != nil {
		return none, fmt.Errorf("the origin answered HTTP %d, but %w", r.Status, r.BodyErr)
	}
	if r.Status == http.StatusOK && canon.Decode(r.Body, &reply) == nil {
		return reply, nil
	}
	if refusal, ok := r.Refusal(); ok {
		return none, refusal
	}
	// The body is left out: it may hold a key.
	return none, fmt.Errorf("the origin's answer (HTTP %d) was not understood", r.Status)
}
