package schema

import (
	"net/netip"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
)

func TestSchemasStayWithinWhatClientsAccept(t *testing.T) {
	type embedded struct {
		Inner bool `json:"inner"`
	}
	type outer struct {
		Z int `json:"z"`
		embedded
		Optional string         `json:"optional,omitzero"`
		Hidden   string         `json:"-"`
		More     jsontext.Value `json:",embed"`
	}
	const closed = `{"additionalProperties":false,"properties":`
	pair := Object(Fields{"a": String(""), "b": String("")}, "b")
	for name, c := range map[string]struct {
		schema *Schema
		want   string
	}{
		"a slice is never null":     {Of[[]float64](), `{"items":{"type":"number"},"type":"array"}`},
		"a pointer may be null":     {Of[*int64](), `{"type":["integer","null"]}`},
		"any value is not true":     {Of[[]jsontext.Value](), `{"items":{},"type":"array"}`},
		"bytes":                     {Of[[]byte](), `{"description":"In base64.","type":"string"}`},
		"an array of bytes":         {Of[[32]byte](), `{"type":"string"}`},
		"a type that is text":       {Of[[]*netip.Addr](), `{"items":{"type":["string","null"]},"type":"array"}`},
		"a map":                     {Of[map[string]int](), `{"type":"object"}`},
		"a struct without fields":   {Of[struct{}](), closed + `{},"type":"object"}`},
		"nothing is required":       {Object(Fields{"a": {}}, "a"), closed + `{"a":{}},"required":[],"type":"object"}`},
		"a nullable input":          {Nullable("string", "D"), `{"description":"D","nullable":true,"type":"string"}`},
		"one of some words":         {String("", "x", "y"), `{"enum":["x","y"],"type":"string"}`},
		"a pattern":                 {Pattern("", "^<a>$"), `{"pattern":"^<a>$","type":"string"}`},
		"a bound of zero is stated": {Integer("", 0, 1_000_000), `{"maximum":1000000,"minimum":0,"type":"integer"}`},
		"a struct": {
			Of[outer](),
			closed + `{"inner":{"type":"boolean"},"optional":{"type":"string"},"z":{"type":"integer"}},` +
				`"required":["inner","z"],"type":"object"}`,
		},
		"more fields": {
			With(pair, Fields{"b": {}, "c": {}}),
			closed + `{"a":{"type":"string"},"b":{},"c":{}},"required":["a","c"],"type":"object"}`,
		},
		"With changes only its copy": {pair, closed + `{"a":{"type":"string"},"b":{"type":"string"}},"required":["a"],"type":"object"}`},
	} {
		if got := string(JSON(c.schema)); got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", name, got, c.want)
		}
	}
}
