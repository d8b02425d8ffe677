package canon

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/dungeonq/dungeonq/internal/base/text"
)

// Explain says where and why JSON could not be read, without quoting any
// value: it may be a secret.
func Explain(err error) string {
	if e, ok := errors.AsType[*json.SemanticError](err); ok {
		at := text.Printable(text.Clip(string(e.JSONPointer), 200))
		if errors.Is(err, json.ErrUnknownName) {
			return at + " is not a known field"
		}
		return cmp.Or(at, "the document") + " has the wrong type or is out of range"
	}
	if e, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		if errors.Is(err, jsontext.ErrDuplicateName) {
			return text.Printable(text.Clip(string(e.JSONPointer), 200)) + " is given twice"
		}
		return fmt.Sprintf("it is not valid JSON at byte %d", e.ByteOffset)
	}
	return err.Error()
}

// Locate is [Explain] for a file that a person wrote: it gives the line of a syntax error.
func Locate(err error, text []byte) string {
	if e, ok := errors.AsType[*jsontext.SyntacticError](err); ok && !errors.Is(err, jsontext.ErrDuplicateName) {
		return fmt.Sprintf("it is not valid JSON at line %d", 1+bytes.Count(text[:min(int(e.ByteOffset), len(text))], []byte("\n")))
	}
	if errors.Is(err, io.EOF) {
		return "it is empty"
	}
	return Explain(err)
}
