// Package channel sends alerts to the outside. In each, an Actor's text stays
// text: it can mention nobody, and make no link.
package channel

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dungeonq/dungeonq/internal/alert"
	"github.com/dungeonq/dungeonq/internal/canon"
	"github.com/dungeonq/dungeonq/internal/secret"
)

// An Endpoint is a URL to post to. For chat services the URL is the secret.
type Endpoint struct {
	url    secret.Value
	client *http.Client
}

// NewEndpoint follows no redirect, and uses no proxy but the one given.
func NewEndpoint(u, proxy *url.URL) Endpoint {
	return Endpoint{secret.New(u.String()), &http.Client{
		Transport:     &http.Transport{Proxy: http.ProxyURL(proxy), IdleConnTimeout: 30 * time.Second},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

// post succeeds only on 2xx. The final statuses are those that no retry can mend.
func (e Endpoint) post(ctx context.Context, body []byte, header http.Header, final ...int) (string, error) {
	r, err := http.NewRequestWithContext(ctx, http.MethodPost, e.url.Reveal(), bytes.NewReader(body))
	if err != nil {
		return "", errors.New("the URL is not valid")
	}
	r.Header.Set("Content-Type", "application/json")
	maps.Copy(r.Header, header)
	response, err := e.client.Do(r)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return "", failure.Err // without the URL
	} else if err != nil {
		return "", err
	}
	defer response.Body.Close()
	_, _ = io.Copy(io.Discard, io.LimitReader(response.Body, 64<<10)) // so that the connection can be used again
	status := fmt.Sprint("HTTP ", response.StatusCode)
	if response.StatusCode/100 == 2 {
		return status, nil
	}
	refusal := &alert.Rejection{Reason: "the receiver answered " + status, Final: slices.Contains(final, response.StatusCode)}
	if seconds, err := strconv.ParseInt(response.Header.Get("Retry-After"), 10, 32); err == nil {
		refusal.Wait = time.Duration(seconds) * time.Second
	} else if at, err := http.ParseTime(response.Header.Get("Retry-After")); err == nil {
		refusal.Wait = time.Until(at)
	}
	return "", refusal
}

var unlink = strings.NewReplacer("://", "[:]//", "](", "] (")

// plain makes one line that no client turns into a link, and so no scanner fetches.
func plain(text string) string { return unlink.Replace(canon.Printable(canon.Clip(text, 400))) }

var domain = regexp.MustCompile(`([\pL\pN])\.(\pL)`)

// value also breaks bare domain names, in the facts that an Actor writes.
func value(f alert.Fact) string {
	if slices.Contains([]string{"Client", "Tool", "Request", "Last tool"}, f.Label) {
		return domain.ReplaceAllString(plain(f.Value), "$1[.]$2")
	}
	return plain(f.Value)
}

// lines are a message's facts, for people.
func lines(m alert.Message) []string {
	all := make([]string, 0, len(m.Facts)+1)
	for _, f := range m.Facts {
		all = append(all, f.Label+": "+value(f))
	}
	return append(all, "Time: "+time.UnixMilli(m.At).UTC().Format("2006-01-02 15:04:05 UTC"))
}
