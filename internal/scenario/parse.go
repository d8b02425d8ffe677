package scenario

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/dungeonq/dungeonq/internal/canon"
	"github.com/dungeonq/dungeonq/internal/record"
)

const (
	maxIssues = 20
	maxDepth  = 8
	maxKeys   = 32
)

// ErrInvalid refuses a pack, with its first issues.
var ErrInvalid = record.Refuse(record.Invalid, "SCENARIO_INVALID", "The scenario pack is not valid. Correct its issues and try again.")

// Parse is the one validator, wherever a pack comes from.
func Parse(file []byte) (*Pack, error) {
	var v validator
	text, root := v.read(file)
	if len(v.issues) == 0 || root != nil {
		pack.check(&v, "$", root)
	}
	if len(v.issues) > 0 {
		refusal := *ErrInvalid
		refusal.Issues = v.issues
		return nil, &refusal
	}
	raw, err := canon.Raw(text) // in which 98.0 is 98
	if err != nil {
		return nil, err
	}
	p := new(Pack)
	return p, json.Unmarshal(raw, p)
}

type validator struct {
	root   *node
	issues []record.Issue
}

func (v *validator) add(path, code, format string, args ...any) {
	if len(v.issues) < maxIssues {
		v.issues = append(v.issues, record.Issue{Path: canon.Clip(path, 300), Code: code, Message: fmt.Sprintf(format, args...)})
	}
}

// A node is a JSON value. A missing one is nil, and has no kind and no members.
type node struct {
	kind   jsontext.Kind
	text   string
	number float64
	keys   []string // of an object, beside its items
	items  []*node
}

func (n *node) is(kind jsontext.Kind) bool { return n != nil && n.kind == kind }

func (n *node) get(keys ...string) *node {
	for _, key := range keys {
		if n == nil {
			return nil
		}
		i := slices.Index(n.keys, key)
		if i < 0 {
			return nil
		}
		n = n.items[i]
	}
	return n
}

// read returns no root for a file that has only one thing wrong with it: its size or its syntax.
func (v *validator) read(file []byte) ([]byte, *node) {
	text, err := canon.Text(file[:min(len(file), 2*MaxBytes+4)]) // as UTF-16, the longest pack is twice the size
	if len(file) > 2*MaxBytes+2 || len(text) > MaxBytes {
		v.add("$", "INPUT_TOO_LARGE", "A pack is at most %d bytes.", MaxBytes)
		return nil, nil
	}
	if err == nil {
		dec := jsontext.NewDecoder(bytes.NewBuffer(text))
		if v.root, err = v.node(dec, "$"); err == nil && len(bytes.TrimLeft(text[dec.InputOffset():], " \t\r\n")) > 0 {
			err = &jsontext.SyntacticError{ByteOffset: dec.InputOffset()}
		}
	}
	if err != nil {
		v.issues = nil
		v.add("$", "JSON_INVALID", "Give one JSON object, without comments, trailing commas or repeated keys: %s.", canon.Locate(err, text))
		return nil, nil
	}
	return text, v.root
}

func (v *validator) node(dec *jsontext.Decoder, path string) (*node, error) {
	n := &node{kind: dec.PeekKind()}
	if (n.is('{') || n.is('[')) && dec.StackDepth() > maxDepth {
		v.add(path, "OBJECT_DEPTH_EXCEEDED", "Nothing is nested more than %d deep.", maxDepth)
		return n, dec.SkipValue()
	}
	token, err := dec.ReadToken()
	switch {
	case err != nil:
		return nil, err
	case n.is('0'):
		n.number, _ = strconv.ParseFloat(token.String(), 64) // out of range is infinite, which no field allows
	case n.is('"'):
		n.text = token.String()
	case n.is('{') || n.is('['):
		return n, v.members(dec, path, n)
	}
	return n, nil
}

func (v *validator) members(dec *jsontext.Decoder, path string, n *node) error {
	for dec.PeekKind() != '}' && dec.PeekKind() != ']' {
		at := index(path, len(n.items))
		if n.is('{') {
			token, err := dec.ReadToken()
			if err != nil {
				return err
			}
			key := token.String()
			n.keys, at = append(n.keys, key), path+"."+key
			if len(n.keys) == maxKeys+1 {
				v.add(path, "OBJECT_PROPERTY_LIMIT_EXCEEDED", "An object has at most %d keys.", maxKeys)
			}
			if key == "__proto__" || key == "prototype" || key == "constructor" {
				v.add(at, "PROPERTY_NAME_FORBIDDEN", "Remove this key.")
			}
		}
		item, err := v.node(dec, canon.Clip(at, 300))
		if err != nil {
			return err
		}
		n.items = append(n.items, item)
	}
	_, err := dec.ReadToken()
	return err
}

func index(path string, i int) string { return path + "[" + strconv.Itoa(i) + "]" }
