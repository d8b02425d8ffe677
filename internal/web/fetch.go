package web

import (
	"bytes"
	"context"
	"errors"
	"io"
	"maps"
	"net/http"
	"net/url"
	"time"

	"github.com/dungeonq/dungeonq/internal/secret"
)

// A Response is an outside service's answer.
type Response struct {
	Status int
	Header http.Header
	Body   []byte // its first megabyte
}

// Outbound returns a client that follows no redirect, and uses no proxy but the one given.
func Outbound(proxy *url.URL) *http.Client {
	return &http.Client{
		Transport:     &http.Transport{Proxy: http.ProxyURL(proxy), IdleConnTimeout: 30 * time.Second},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// Fetch calls an address from the configuration. That may itself be a secret, so no error holds it.
func Fetch(ctx context.Context, client *http.Client, method string, address secret.Value, header http.Header, body []byte) (Response, error) {
	ctx, cancel := context.WithTimeout(ctx, 15*time.Second)
	defer cancel()
	r, err := http.NewRequestWithContext(ctx, method, address.Reveal(), bytes.NewReader(body))
	if err != nil {
		return Response{}, errors.New("the URL is not valid")
	}
	if maps.Copy(r.Header, header); body != nil {
		r.Header.Set("Content-Type", "application/json")
	}
	response, err := client.Do(r)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return Response{}, failure.Err
	} else if err != nil {
		return Response{}, err
	}
	defer response.Body.Close()
	reply, _ := io.ReadAll(io.LimitReader(response.Body, 1<<20)) // the status stands even if the rest is cut off
	return Response{response.StatusCode, response.Header, reply}, nil
}
