package scenario

import (
	"bytes"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/dungeonq/dungeonq/internal/base/text"
)

// A pack is first read into an untyped tree. Decoding straight into a Pack would
// stop at the first mistake, whereas the format requires a list of them all.

const (
	maxDepth = 8  // how deeply objects and lists may be nested
	maxKeys  = 32 // how many keys an object may have
)

// forbiddenKeys have a special meaning in JavaScript, where the same packs are read.
var forbiddenKeys = []string{"__proto__", "prototype", "constructor"}

// A node is one JSON value. A nil node stands for a missing value, and its methods are safe to call.
type node struct {
	kind   jsontext.Kind
	text   string
	number float64
	items  []*node  // the elements of a list, or the values of an object
	keys   []string // for an object, keys[i] is the key of items[i]
}

func (n *node) isString() bool  { return n != nil && n.kind == '"' }
func (n *node) isNumber() bool  { return n != nil && n.kind == '0' }
func (n *node) isBoolean() bool { return n != nil && (n.kind == 't' || n.kind == 'f') }
func (n *node) isList() bool    { return n != nil && n.kind == '[' }
func (n *node) isObject() bool  { return n != nil && n.kind == '{' }

// get returns the value of a key. It returns nil if n is not an object, or does not have that key.
func (n *node) get(key string) *node {
	if n == nil {
		return nil
	}
	i := slices.Index(n.keys, key)
	if i < 0 {
		return nil
	}
	return n.items[i]
}

// elements returns the elements of a list, or nil if n is not a list.
func (n *node) elements() []*node {
	if !n.isList() {
		return nil
	}
	return n.items
}

// readTree reads exactly one JSON value. It returns syntax errors, and reports
// breaches of the limits on depth and keys as issues.
func (v *validator) readTree(source []byte) (*node, error) {
	dec := jsontext.NewDecoder(bytes.NewBuffer(source))
	root, err := v.readValue(dec, "$")
	if err != nil {
		return nil, err
	}
	if rest := bytes.TrimLeft(source[dec.InputOffset():], " \t\r\n"); len(rest) > 0 {
		return nil, &jsontext.SyntacticError{ByteOffset: dec.InputOffset()}
	}
	return root, nil
}

func (v *validator) readValue(dec *jsontext.Decoder, path string) (*node, error) {
	n := &node{kind: dec.PeekKind()}
	hasMembers := n.isObject() || n.isList()
	if hasMembers && dec.StackDepth() > maxDepth {
		v.report(path, "OBJECT_DEPTH_EXCEEDED", "This is nested too deeply. A pack may have at most %d levels.", maxDepth)
		return n, dec.SkipValue()
	}
	token, err := dec.ReadToken()
	if err != nil {
		return nil, err
	}
	switch {
	case hasMembers:
		return n, v.readMembers(dec, path, n)
	case n.isNumber():
		// The only possible error is overflow. That gives an infinity, which no field accepts.
		n.number, _ = strconv.ParseFloat(token.String(), 64)
	case n.isString():
		n.text = token.String()
	}
	return n, nil
}

// readMembers reads the rest of an object or a list into parent, including its closing bracket.
func (v *validator) readMembers(dec *jsontext.Decoder, path string, parent *node) error {
	for dec.PeekKind() != '}' && dec.PeekKind() != ']' {
		memberPath := elementPath(path, len(parent.items))
		if parent.isObject() {
			token, err := dec.ReadToken()
			if err != nil {
				return err
			}
			key := token.String()
			memberPath = path + "." + key
			parent.keys = append(parent.keys, key)
			if len(parent.keys) == maxKeys+1 {
				v.report(path, "OBJECT_PROPERTY_LIMIT_EXCEEDED", "This object has too many keys. It may have at most %d.", maxKeys)
			}
			if slices.Contains(forbiddenKeys, key) {
				v.report(memberPath, "PROPERTY_NAME_FORBIDDEN", "A key may not have this name. Remove it.")
			}
		}
		member, err := v.readValue(dec, text.Clip(memberPath, maxPathLength))
		if err != nil {
			return err
		}
		parent.items = append(parent.items, member)
	}
	_, err := dec.ReadToken()
	return err
}

func elementPath(listPath string, i int) string { return listPath + "[" + strconv.Itoa(i) + "]" }
