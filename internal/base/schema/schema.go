// Package schema builds the JSON Schemas of tools and of the Owner API.
//
// The schemas come from github.com/google/jsonschema-go. This package keeps them
// within the subset that every MCP client accepts, which has no references, no
// alternatives and no boolean in place of a property's schema. It is pure.
package schema

import (
	"maps"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/jsonschema-go/jsonschema"
)

// A Tool describes one operation to an agent.
type Tool struct {
	Name, Description string
	// Input and Output are JSON Schemas, which clients receive as they are. Use
	// [JSON] to encode one that was built in Go. Output may be empty.
	Input, Output jsontext.Value
	ReadOnly      bool
}

// A Schema describes one JSON value. Encode it with [JSON].
type Schema = jsonschema.Schema

// Fields maps the names of an object's properties to their schemas.
type Fields = map[string]*Schema

// Object describes an object that has these fields and no others. Every field is
// required unless it is named in optional.
func Object(fields Fields, optional ...string) *Schema {
	required := slices.DeleteFunc(slices.Sorted(maps.Keys(fields)), func(name string) bool {
		return slices.Contains(optional, name)
	})
	nothing := &Schema{Not: &Schema{}} // encoded as false
	return &Schema{Type: "object", Properties: fields, Required: required, AdditionalProperties: nothing}
}

// With returns a copy of object in which more fields are added or replaced. A new
// field is required, and a replaced field stays optional if it was.
func With(object *Schema, more Fields) *Schema {
	var optional []string
	for name := range object.Properties {
		if !slices.Contains(object.Required, name) {
			optional = append(optional, name)
		}
	}
	fields := Fields{}
	maps.Copy(fields, object.Properties)
	maps.Copy(fields, more)
	return Object(fields, optional...)
}

// String describes any string or, if oneOf is given, one of those strings.
func String(description string, oneOf ...string) *Schema {
	s := &Schema{Type: "string", Description: description}
	for _, word := range oneOf {
		s.Enum = append(s.Enum, word)
	}
	return s
}

// Pattern describes a string that matches a regular expression.
func Pattern(description, pattern string) *Schema {
	return &Schema{Type: "string", Description: description, Pattern: pattern}
}

// Integer describes a whole number from low to high, inclusive.
func Integer(description string, low, high int) *Schema {
	return &Schema{Type: "integer", Description: description, Minimum: new(float64(low)), Maximum: new(float64(high))}
}

// List describes an array.
func List(items *Schema) *Schema { return &Schema{Type: "array", Items: items} }

// Nullable describes an input of the named type that may also be null. It uses
// OpenAPI 3.0's keyword, because some clients refuse a list of types in an input.
func Nullable(typeName, description string) *Schema {
	return &Schema{Type: typeName, Description: description, Extra: map[string]any{"nullable": true}}
}
