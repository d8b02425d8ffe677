// Package channel sends alerts to the outside. In each, an Actor's text stays
// text: it can mention nobody, and make no link.
package channel

import (
	"context"
	"fmt"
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
	"github.com/dungeonq/dungeonq/internal/web"
)

// An Endpoint is a URL to post to. For chat services the URL is the secret.
type Endpoint struct {
	url    secret.Value
	client *http.Client
}

// NewEndpoint follows no redirect, and uses no proxy but the one given.
func NewEndpoint(u, proxy *url.URL) Endpoint {
	return Endpoint{secret.New(u.String()), web.Outbound(proxy)}
}

// post succeeds only on 2xx. The final statuses are those that no retry can mend.
func (e Endpoint) post(ctx context.Context, body []byte, header http.Header, final ...int) (string, error) {
	response, err := web.Fetch(ctx, e.client, web.Request{Method: http.MethodPost, URL: e.url, Header: header, Body: body})
	if err != nil {
		return "", err
	}
	status := fmt.Sprint("HTTP ", response.Status)
	if response.OK() {
		return status, nil
	}
	refusal := &alert.Rejection{Reason: "the receiver answered " + status, Final: slices.Contains(final, response.Status)}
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

var domain = regexp.MustCompile(`\.(\pL)`)

// value also breaks bare domain names, in the facts that an Actor writes.
func value(f alert.Fact) string {
	if f.Untrusted {
		return domain.ReplaceAllString(plain(f.Value), "[.]$1")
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
