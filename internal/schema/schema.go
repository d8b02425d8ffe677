// Package schema describes tools in the subset of JSON Schema that every MCP
// client accepts: no references and no alternatives. It is pure.
package schema

import (
	"encoding"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// A Tool is what an agent is told of one operation.
type Tool struct {
	Name, Description string
	Input, Output     Schema
	ReadOnly          bool
}

// A Schema describes one value.
type Schema struct {
	Type        any      `json:"type,omitzero"` // a name; in an output, also a name and "null"
	Description string   `json:"description,omitzero"`
	Nullable    bool     `json:"nullable,omitzero"` // for inputs, where some clients refuse a list of types
	Enum        []string `json:"enum,omitzero"`
	Pattern     string   `json:"pattern,omitzero"`
	Minimum     *int     `json:"minimum,omitzero"`
	Maximum     *int     `json:"maximum,omitzero"`
	MinLength   *int     `json:"minLength,omitzero"`
	MaxLength   *int     `json:"maxLength,omitzero"`
	MinItems    *int     `json:"minItems,omitzero"`
	MaxItems    *int     `json:"maxItems,omitzero"`
	UniqueItems bool     `json:"uniqueItems,omitzero"`
	Items       *Schema  `json:"items,omitzero"`
	Properties  Fields   `json:"properties,omitzero"`
	Required    []string `json:"required,omitzero"`
	Additional  *bool    `json:"additionalProperties,omitzero"`
}

// Fields are an object's properties.
type Fields map[string]Schema

// Object describes a closed object whose fields are all required, but those named optional.
func Object(fields Fields, optional ...string) Schema {
	required := slices.DeleteFunc(slices.Sorted(maps.Keys(fields)), func(name string) bool { return slices.Contains(optional, name) })
	return Schema{Type: "object", Properties: fields, Required: required, Additional: new(false)}
}

// String describes text, or one of the given words.
func String(description string, oneOf ...string) Schema {
	return Schema{Type: "string", Description: description, Enum: oneOf}
}

// Integer describes a whole number from low to high.
func Integer(description string, low, high int) Schema {
	return Schema{Type: "integer", Description: description, Minimum: &low, Maximum: &high}
}

// List describes an array.
func List(items Schema) Schema { return Schema{Type: "array", Items: &items} }

// Matching returns s restricted to a pattern.
func (s Schema) Matching(pattern string) Schema {
	s.Pattern = pattern
	return s
}

// With returns the object s with more fields, or with some described anew.
func (s Schema) With(more Fields) Schema {
	fields := maps.Clone(s.Properties)
	maps.Copy(fields, more)
	return Object(fields, slices.DeleteFunc(slices.Collect(maps.Keys(s.Properties)), func(name string) bool {
		return slices.Contains(s.Required, name)
	})...)
}

// Of describes how T is encoded, so that a result and its schema cannot drift apart.
func Of[T any]() Schema { return of(reflect.TypeFor[T]()) }

func of(t reflect.Type) Schema {
	switch {
	case t == reflect.TypeFor[jsontext.Value]():
		return Schema{} // of any shape
	case t == reflect.TypeFor[[]byte]():
		return Schema{Type: "string", Description: "In base64."}
	case t.Implements(reflect.TypeFor[encoding.TextMarshaler]()), t.Kind() == reflect.Array && t.Elem().Kind() == reflect.Uint8:
		return Schema{Type: "string"}
	}
	switch t.Kind() {
	case reflect.String:
		return Schema{Type: "string"}
	case reflect.Bool:
		return Schema{Type: "boolean"}
	case reflect.Int, reflect.Int64:
		return Schema{Type: "integer"}
	case reflect.Float64:
		return Schema{Type: "number"}
	case reflect.Map:
		return Schema{Type: "object"}
	case reflect.Slice:
		return List(of(t.Elem()))
	case reflect.Pointer:
		s := of(t.Elem())
		s.Type = []any{s.Type, "null"}
		return s
	case reflect.Struct:
		fields, optional := Fields{}, []string(nil)
		for _, f := range reflect.VisibleFields(t) {
			name, options, _ := strings.Cut(f.Tag.Get("json"), ",")
			if name == "" || name == "-" {
				continue
			}
			fields[name] = of(f.Type)
			if strings.Contains(options, "omit") {
				optional = append(optional, name)
			}
		}
		return Object(fields, optional...)
	}
	return Schema{}
}
