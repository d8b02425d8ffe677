package schema

import (
	"encoding"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/jsonschema-go/jsonschema"
)

// Of describes how T is encoded, so that a result and its schema cannot drift
// apart. A field whose json tag gives no name is left out. Of panics if JSON
// cannot hold a T, which is a mistake in the program.
func Of[T any]() *Schema {
	c := corrections{
		overrides: map[reflect.Type]*Schema{
			reflect.TypeFor[jsontext.Value](): {}, // any JSON value
			reflect.TypeFor[[]byte]():         String("In base64."),
		},
		unnamedFields: map[string]bool{},
		seen:          map[reflect.Type]bool{},
	}
	c.collect(reflect.TypeFor[T]())
	s, err := jsonschema.For[T](&jsonschema.ForOptions{TypeSchemas: c.overrides})
	if err != nil {
		panic(fmt.Sprintf("schema: %v", err))
	}
	c.apply(s)
	return s
}

// corrections holds what the library cannot tell about a type. It assumes the
// rules of encoding/json, and it ignores a type's MarshalText method.
type corrections struct {
	overrides     map[reflect.Type]*Schema
	unnamedFields map[string]bool // the Go names of fields such as `json:",embed"`
	seen          map[reflect.Type]bool
}

// collect finds the unnamed fields within t, and the types that are encoded as strings.
func (c corrections) collect(t reflect.Type) {
	if c.seen[t] {
		return
	}
	c.seen[t] = true
	isByteArray := t.Kind() == reflect.Array && t.Elem().Kind() == reflect.Uint8
	isText := t.Kind() != reflect.Pointer && t.Implements(reflect.TypeFor[encoding.TextMarshaler]())
	if isByteArray || isText {
		c.overrides[t] = String("")
		return
	}
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
		c.collect(t.Elem())
	case reflect.Struct:
		for field := range t.Fields() {
			if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name == "" && field.IsExported() {
				c.unnamedFields[field.Name] = true
			}
			c.collect(field.Type)
		}
	default:
	}
}

// apply rewrites an inferred schema, in place, into the form that DungeonQ publishes.
func (c corrections) apply(s *Schema) {
	types := slices.DeleteFunc(s.Types, func(name string) bool { return name == "null" })
	switch {
	case len(types) == 0:
		s.Types = nil
	case types[0] == "array": // a nil slice is encoded as [], never as null
		s.Type, s.Types = "array", nil
	default:
		s.Types = []string{types[0], "null"}
	}
	if s.Items != nil {
		c.apply(s.Items)
	}
	isStruct := s.AdditionalProperties != nil && s.AdditionalProperties.Not != nil
	if !isStruct {
		s.AdditionalProperties = nil // the values of a map are not described
		return
	}
	fields := Fields{}
	var optional []string
	for name, field := range s.Properties {
		if c.unnamedFields[name] {
			continue
		}
		c.apply(field)
		fields[name] = field
		if !slices.Contains(s.Required, name) {
			optional = append(optional, name)
		}
	}
	object := Object(fields, optional...)
	s.Properties, s.Required, s.PropertyOrder = object.Properties, object.Required, nil
}
