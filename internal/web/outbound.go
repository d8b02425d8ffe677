package web

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"time"

	"github.com/dungeonq/dungeonq/internal/canon"
)

// Outbound returns a client that follows no redirect, and uses no proxy but the
// one given. It sets no time limit: each caller's context does.
func Outbound(proxy *url.URL) *http.Client {
	return client(&http.Transport{Proxy: http.ProxyURL(proxy), IdleConnTimeout: idleLife})
}

// Trusting is [Outbound], with no proxy, for a server that only the CA in caFile may vouch for.
func Trusting(caFile string) (*http.Client, error) {
	file, err := os.ReadFile(caFile)
	if err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	if text, err := canon.Text(file); err != nil || !roots.AppendCertsFromPEM(text) {
		return nil, fmt.Errorf("%s holds no PEM certificate; give the server's ca.pem", caFile)
	}
	return client(&http.Transport{
		TLSClientConfig: &tls.Config{MinVersion: tls.VersionTLS12, RootCAs: roots}, IdleConnTimeout: idleLife,
	}), nil
}

// System is the client of a command that a person runs. It follows no redirect, and uses their environment's proxy.
func System() *http.Client { return client(http.DefaultTransport) }

const idleLife = 30 * time.Second

// client follows no redirect, so that a secret goes only where it was meant to.
func client(transport http.RoundTripper) *http.Client {
	return &http.Client{
		Transport:     transport,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// A Transport is a function that carries requests.
type Transport func(*http.Request) (*http.Response, error)

// RoundTrip implements [http.RoundTripper].
func (t Transport) RoundTrip(r *http.Request) (*http.Response, error) { return t(r) }

// WithHeader returns a copy of c that sets one header on every request.
func WithHeader(c *http.Client, name, value string) *http.Client {
	marked := *c
	marked.Transport = Transport(func(r *http.Request) (*http.Response, error) {
		r = r.Clone(r.Context())
		r.Header.Set(name, value)
		return cmp.Or(c.Transport, http.DefaultTransport).RoundTrip(r)
	})
	return &marked
}
