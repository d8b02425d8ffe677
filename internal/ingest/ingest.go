// Package ingest takes the webhooks of traps that people already have. It
// copies only the fields that it names, so a sender's admin link or an
// intruder's typed password never reaches the store.
package ingest

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/dungeonq/dungeonq/internal/canon"
	"github.com/dungeonq/dungeonq/internal/decoy"
	"github.com/dungeonq/dungeonq/internal/record"
	"github.com/dungeonq/dungeonq/internal/secret"
	"github.com/dungeonq/dungeonq/internal/web"
)

// Path is followed by a decoy's token, since these senders can add no header.
const Path = "/hooks/"

const (
	maxBody   = 256 << 10
	testToken = "a+test+token" // which Canarytokens sends when a webhook is saved
)

// Greetings are what each kind sends when nothing has happened.
var Greetings = map[decoy.Kind]string{
	decoy.Canarytokens: `{"token":"` + testToken + `"}`,
	decoy.OpenCanary:   `{"message":"{\"logtype\":1001}"}`,
}

var errEvent = record.Refuse(record.Invalid, "EVENT_INVALID", "The body is not an event of the kind that this address takes.")

// Handler takes events at [Path], and passes every other request on.
func Handler(decoys *decoy.Service, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		token, ok := strings.CutPrefix(r.URL.Path, Path)
		if !ok {
			next.ServeHTTP(w, r)
			return
		}
		err := decoys.Ingest(r, secret.New(strings.TrimSuffix(token, "/")), func(kind decoy.Kind) (decoy.Event, error) {
			body, err := web.Body(w, r, maxBody)
			if err != nil || r.Method != http.MethodPost {
				return decoy.Event{}, cmp.Or(err, error(errEvent))
			}
			return Parse(kind, body)
		})
		switch {
		case errors.Is(err, web.ErrToken): // then this is a path like any other, which may bear a token in its header
			next.ServeHTTP(w, r)
		case err != nil:
			web.Refuse(w, err)
		default:
			web.Send(w, http.StatusOK, []byte("{}"))
		}
	})
}

// Parse reads one webhook's body.
func Parse(kind decoy.Kind, body []byte) (decoy.Event, error) {
	if kind == decoy.Canarytokens {
		return canarytoken(body)
	}
	return openCanary(body)
}

// loose is text or a number, whichever the sender chose. Anything else is dropped.
type loose string

func (l *loose) UnmarshalJSON(text []byte) error {
	switch jsontext.Value(text).Kind() {
	case '"':
		unquoted, _ := jsontext.AppendUnquote(nil, text) // what is not UTF-8 is replaced
		*l = loose(canon.Clip(string(unquoted), 300))
	case '0':
		*l = loose(canon.Clip(string(text), 30))
	}
	return nil
}

func decode(text []byte, v any) bool {
	return json.Unmarshal(text, v, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true)) == nil
}

// address returns "" for anything that is not one, such as the blank of a leaked-key notice.
func address(text loose) string {
	if addr, err := netip.ParseAddr(strings.TrimSpace(string(text))); err == nil {
		return addr.Unmap().WithZone("").String()
	}
	return ""
}

func canarytoken(body []byte) (decoy.Event, error) {
	var e struct {
		Token loose `json:"token"`
		Kept  struct {
			Channel  loose `json:"channel,omitzero"`
			Type     loose `json:"token_type,omitzero"`
			Source   loose `json:"src_ip,omitzero"`
			Memo     loose `json:"memo,omitzero"`
			Time     loose `json:"time,omitzero"`
			KeyID    loose `json:"key_id,omitzero"`
			Location loose `json:"public_location,omitzero"`
			Exposed  loose `json:"exposed_time,omitzero"`
		} `json:",embed"`
	}
	if !decode(body, &e) || e.Token+e.Kept.Type+e.Kept.Channel+e.Kept.KeyID == "" {
		return decoy.Event{}, errEvent
	}
	return decoy.Event{
		Greeting: e.Token == testToken, Source: address(e.Kept.Source), Details: canon.JSON(e.Kept),
		What: fmt.Sprintf("canarytokens %s: %s", cmp.Or(e.Kept.Type, e.Kept.Channel, "token"),
			cmp.Or(e.Kept.Memo, e.Kept.Location, "no memo")),
	}, nil
}

// openCanary takes a form or JSON, each with the event as JSON text in message.
func openCanary(body []byte) (decoy.Event, error) {
	var envelope struct {
		Message string `json:"message"`
	}
	if !decode(body, &envelope) {
		form, _ := url.ParseQuery(string(body)) // a bad pair leaves the others
		envelope.Message = form.Get("message")
	}
	var e struct {
		Node       loose `json:"node_id,omitzero"`
		Type       loose `json:"logtype"`
		Source     loose `json:"src_host,omitzero"`
		SourcePort loose `json:"src_port,omitzero"`
		Host       loose `json:"dst_host,omitzero"`
		Port       loose `json:"dst_port,omitzero"`
		Time       loose `json:"utc_time,omitzero"`
	}
	if !decode([]byte(envelope.Message), &e) || e.Type == "" {
		return decoy.Event{}, errEvent
	}
	return decoy.Event{
		Greeting: len(e.Type) == 4 && e.Type >= "1000" && e.Type <= "1006", Source: address(e.Source), Details: canon.JSON(e),
		What: fmt.Sprintf("opencanary logtype %s on %s port %s", e.Type, cmp.Or(e.Node, e.Host, "a node"), e.Port),
	}, nil
}
