package ingest

import (
	"net/netip"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/dungeonq/dungeonq/internal/base/text"
)

// A field is a value that a sender may write as text or as a number. A value of any other type is dropped.
type field string

func (f *field) UnmarshalJSON(value []byte) error {
	switch jsontext.Value(value).Kind() {
	case '"':
		unquoted, _ := jsontext.AppendUnquote(nil, value) // Bytes that are not UTF-8 are replaced.
		*f = field(text.Clip(string(unquoted), 300))
	case '0':
		*f = field(text.Clip(string(value), 30))
	}
	return nil
}

// address returns the field as an IP address, or "" if it is not one, as in a notice of a leaked key.
func (f field) address() string {
	addr, err := netip.ParseAddr(strings.TrimSpace(string(f)))
	if err != nil {
		return ""
	}
	return addr.Unmap().WithZone("").String()
}

// decodeLeniently accepts JSON that an intruder's input has made slightly invalid, since refusing it would lose the alert.
func decodeLeniently(body []byte, v any) error {
	return json.Unmarshal(body, v, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
}
