package channel

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/dungeonq/dungeonq/internal/base/secret"
	"github.com/dungeonq/dungeonq/internal/base/web"
	"github.com/dungeonq/dungeonq/internal/config"
	"github.com/dungeonq/dungeonq/internal/detect/alert"
)

// HTTPSettings are the keys of a channel that posts to a URL. A driver embeds them in its own settings.
type HTTPSettings struct {
	URL   config.Secret `yaml:"url"`
	Proxy config.Secret `yaml:"proxy"`
}

// An Endpoint is a URL to post to. It follows no redirect, and uses no proxy but the configured one.
type Endpoint struct {
	url      secret.Value
	client   *http.Client
	isSecure bool // nobody on the network can read the URL or the body
}

// NewEndpoint reads the URL and the proxy of a channel.
func NewEndpoint(entry Entry, s HTTPSettings) (Endpoint, error) {
	address, err := entry.URL("url", s.URL)
	if err != nil {
		return Endpoint{}, err
	}
	var proxy *url.URL
	if !s.Proxy.IsZero() {
		proxy, err = entry.URL("proxy", s.Proxy)
		if err != nil {
			return Endpoint{}, err
		}
	}
	return Endpoint{url: secret.New(address.String()), client: web.Outbound(proxy), isSecure: web.IsSecureURL(address)}, nil
}

// NewSecretEndpoint is [NewEndpoint] for a service where knowing the URL is enough to post. It refuses plain HTTP, except on loopback.
func NewSecretEndpoint(entry Entry, s HTTPSettings) (Endpoint, error) {
	endpoint, err := NewEndpoint(entry, s)
	if err != nil {
		return Endpoint{}, err
	}
	if !endpoint.isSecure {
		return Endpoint{}, entry.Errorf("url", "is itself a secret, so it must be https")
	}
	return endpoint, nil
}

// Post sends a JSON body, and returns a receipt if the answer is 2xx. Any other answer gives an
// [*alert.Rejection]. The final statuses are those with which this service says that a retry is useless.
func (e Endpoint) Post(ctx context.Context, body []byte, header http.Header, finalStatuses ...int) (string, error) {
	response, err := web.Fetch(ctx, e.client, web.Request{Method: http.MethodPost, URL: e.url, Header: header, Body: body})
	if err != nil {
		return "", err
	}
	status := fmt.Sprint("HTTP ", response.Status)
	if response.OK() {
		return status, nil
	}
	wait, _ := response.RetryAfter(time.Now())
	isFinal := slices.Contains(finalStatuses, response.Status)
	return "", &alert.Rejection{Reason: "the receiver answered " + status, Final: isFinal, Wait: wait}
}
