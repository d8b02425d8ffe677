package canon

import (
	"errors"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
)

func TestRaw(t *testing.T) {
	for in, want := range map[string]string{
		` { "b": [2, 1], "a": {"d": null, "c": true} } `: `{"a":{"c":true,"d":null},"b":[2,1]}`,
		`[1.0, 9.8e1, -0, 1e21, 0.5]`:                    `[1,98,0,1e+21,0.5]`,
		`"\u003c\u003e\u0026\u2028\u2029\/\u007f"`:       "\"<>&\u2028\u2029/\x7f\"",
		`"\u000a\u001F\u0022\u005c"`:                     `"\n\u001f\"\\"`,
		`{"\ufb33":1,"\ud83d\ude00":2}`:                  "{\"😀\":2,\"\ufb33\":1}", // keys sort by UTF-16 unit
	} {
		text := []byte(in)
		if got, err := Raw(text); err != nil || string(got) != want || string(text) != in {
			t.Errorf("Raw(%s) = %s, %v, leaving %s; want %s", in, got, err, text, want)
		}
	}
	for _, in := range []string{``, `{`, `{} {}`, `{"a":1,"\u0061":2}`, `"\ud800"`, "\"\xff\"", `NaN`, "\ufeff{}"} {
		if got, err := Raw([]byte(in)); err == nil {
			t.Errorf("Raw(%q) = %s, want an error", in, got)
		}
	}
}

type sample struct {
	Name string   `json:"name"`
	N    int      `json:"n"`
	Tags []string `json:"tags"`
	Next *sample  `json:"next"`
}

func TestEncodings(t *testing.T) {
	v := sample{Name: "<\u2028\xff"}
	if got, want := string(JSON(v)), "{\"name\":\"<\u2028\ufffd\",\"n\":0,\"tags\":[],\"next\":null}"; got != want {
		t.Errorf("JSON = %s, want %s", got, want)
	}
	if got, want := string(Bytes(v)), "{\"n\":0,\"name\":\"<\u2028\ufffd\",\"next\":null,\"tags\":[]}"; got != want {
		t.Errorf("Bytes = %s, want %s", got, want)
	}
	// printf '{}' | sha256sum
	if got := Digest(struct{}{}); got != "44136fa355b3678a1146ad16f7e8649e94fb4fc21fe77e8310c060f61caaff8a" {
		t.Errorf("Digest = %s", got)
	}
}

func TestDecode(t *testing.T) {
	const text = `{"name":"a", "n":1.0, "tags":["x"], "next":null}`
	var v sample
	if err := Decode([]byte(text), &v); err != nil || v.Name != "a" || v.N != 1 || len(v.Tags) != 1 || v.Next != nil {
		t.Fatalf("Decode = %+v, %v", v, err)
	}
	for _, tt := range []struct {
		old, new string
		want     error // nil for any error
	}{
		{`"n":1.0,`, ``, ErrNotExact},
		{`, "next":null`, ``, ErrNotExact},
		{`1.0`, `null`, ErrNotExact},
		{`["x"]`, `null`, ErrNotExact},
		{`["x"]`, `[null]`, ErrNotExact},
		{`null`, `{"name":"b"}`, ErrNotExact},
		{text, `null`, ErrNotExact},
		{`"name"`, `"Name"`, json.ErrUnknownName},
		{`null`, `null,"__proto__":1`, json.ErrUnknownName},
		{`null`, `null,"n":1`, nil},
		{`1.0`, `1.5`, nil},
		{`1.0`, `1e999`, nil},
		{`1.0`, `"1"`, nil},
	} {
		in := strings.Replace(text, tt.old, tt.new, 1)
		if err := Decode([]byte(in), new(sample)); err == nil || tt.want != nil && !errors.Is(err, tt.want) {
			t.Errorf("Decode(%s) = %v, want %v", in, err, tt.want)
		}
	}
}

func FuzzRaw(f *testing.F) {
	f.Add([]byte(`{"b":[1.0,"\u00e9"],"a":null}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		once, err := Raw(text)
		if err != nil {
			return
		}
		if twice, err := Raw(once); err != nil || string(twice) != string(once) {
			t.Fatalf("%s has a second canonical form %s: %v", once, twice, err)
		}
	})
}

func TestRawBoundsNesting(t *testing.T) {
	nested := func(depth int) []byte {
		return []byte(strings.Repeat(`{"a":`, depth) + "1" + strings.Repeat("}", depth))
	}
	if _, err := Raw(nested(MaxDepth)); err != nil {
		t.Errorf("at the limit: %v", err)
	}
	if _, err := Raw(nested(MaxDepth + 1)); !errors.Is(err, ErrDeep) {
		t.Errorf("past the limit: %v", err)
	}
}

func TestExplainQuotesNoValue(t *testing.T) {
	for text, want := range map[string]string{
		`{"n":"hunter2"}`: "/n has the wrong type or is out of range",
		`{"x":"hunter2"}`: "/x is not a known field",
		`{"n":1,"n":2}`:   "/n is given twice",
		`{"n":hunter2}`:   "it is not valid JSON at byte 5",
	} {
		var v struct {
			N int `json:"n"`
		}
		if got := Explain(Decode([]byte(text), &v)); got != want {
			t.Errorf("%s: %q, want %q", text, got, want)
		}
	}
}
