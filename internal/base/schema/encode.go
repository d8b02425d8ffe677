package schema

import (
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/dungeonq/dungeonq/internal/base/canon"
)

// JSON returns the canonical encoding of s. Use it in place of the library's own
// encoding, which some clients refuse. It is slow, so keep the result.
func JSON(s *Schema) jsontext.Value {
	var tree any
	if err := json.Unmarshal(canon.JSON(s), &tree); err != nil {
		panic(fmt.Sprintf("schema: decode what the library encoded: %v", err))
	}
	return canon.Bytes(expand(s, tree))
}

// expand undoes two abbreviations in tree, which is the library's encoding of s.
// The library writes true for a schema that allows anything, where clients need
// an object, and it leaves out an empty list of required fields.
func expand(s *Schema, tree any) any {
	keywords, ok := tree.(map[string]any)
	if !ok && s.Not != nil {
		return tree
	}
	if !ok {
		return struct{}{}
	}
	if s.Required != nil {
		keywords["required"] = s.Required
	}
	if s.Items != nil {
		keywords["items"] = expand(s.Items, keywords["items"])
	}
	if properties, ok := keywords["properties"].(map[string]any); ok {
		for name, property := range s.Properties {
			properties[name] = expand(property, properties[name])
		}
	}
	return keywords
}
