package mcp

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"sync"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// A parser walks through JSON text without copying it. After a syntax error its
// methods do nothing, so a caller need only check [parser.atEnd] once.
type parser struct {
	text    []byte
	input   bytes.Buffer
	decoder jsontext.Decoder

	err       error
	ambiguity *rpcError // the first one that [parser.object] found
}

var parsers = sync.Pool{New: func() any { return new(parser) }}

// lenient lets a tool's arguments through as they were sent. It is for the tool
// to refuse them, and for the record to show them.
var lenient = []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)}

// newParser returns a parser, which must be released. The values that it returns stay valid after that.
func newParser(text []byte) *parser {
	p := parsers.Get().(*parser)
	p.reset(text)
	return p
}

func (p *parser) release() {
	p.reset(nil)
	parsers.Put(p)
}

func (p *parser) reset(text []byte) {
	p.text = text
	p.input = *bytes.NewBuffer(text) // the decoder reads a bytes.Buffer in place
	p.decoder.Reset(&p.input, lenient...)
	p.err = nil
	p.ambiguity = nil
}

// atEnd reports whether all of the text was read, without a syntax error.
func (p *parser) atEnd() bool {
	if p.err != nil {
		return false
	}
	_, err := p.decoder.ReadToken()
	return errors.Is(err, io.EOF)
}

// token skips one token, such as a brace.
func (p *parser) token() {
	if p.err == nil {
		_, p.err = p.decoder.ReadToken()
	}
}

// value reads the next value and returns it as a part of the text, or nil after a syntax error.
func (p *parser) value() jsontext.Value {
	if p.err != nil {
		return nil
	}
	v, err := p.decoder.ReadValue()
	if err != nil {
		p.err = err
		return nil
	}
	end := int(p.decoder.InputOffset())
	return p.text[end-len(v) : end : end]
}

// string reads the next value into out, and reports whether it was a string or null.
func (p *parser) string(out *string) bool {
	v := p.value()
	if v.Kind() != '"' {
		return isAbsent(v)
	}
	*out = string(unquote(v))
	return true
}

// A shape lists the members to read in one kind of object.
type shape struct {
	members []string // at most 64
	strict  bool     // whether an ambiguous member makes the message invalid
	path    string   // what comes before a member's name in an error
}

// object reads the next value, and reports whether it was an object or null.
//
// For each member that the shape lists, it calls read, which must read the
// member's value. It skips other members. It also skips a listed member that is
// repeated or spelled in another case, which in a strict shape is an ambiguity.
func (p *parser) object(s shape, read func(member string)) bool {
	if p.decoder.PeekKind() != '{' {
		return isAbsent(p.value())
	}
	p.token()
	var seen uint64 // bit i stands for s.members[i]
	for p.err == nil && p.decoder.PeekKind() != '}' {
		name := unquote(p.value())
		i := slices.IndexFunc(s.members, func(member string) bool { return bytes.EqualFold([]byte(member), name) })
		switch {
		case i < 0:
			p.value()
		case s.members[i] != string(name):
			p.skipAmbiguous(s, "member %q is not the defined name %q", s.path+string(name), s.path+s.members[i])
		case seen&(1<<i) != 0:
			p.skipAmbiguous(s, "duplicate member %q", s.path+s.members[i])
		default:
			seen |= 1 << i
			read(s.members[i])
		}
	}
	p.token()
	return true
}

func (p *parser) skipAmbiguous(s shape, format string, args ...any) {
	if s.strict && p.ambiguity == nil {
		p.ambiguity = errorf(codeInvalidRequest, format, args...)
	}
	p.value()
}

// unquote returns the text of a JSON string that the decoder has accepted.
func unquote(quoted jsontext.Value) []byte {
	if len(quoted) >= 2 && bytes.IndexByte(quoted, '\\') < 0 && utf8.Valid(quoted) {
		return quoted[1 : len(quoted)-1]
	}
	text, _ := jsontext.AppendUnquote(nil, quoted) // invalid UTF-8 becomes U+FFFD, which is what we want
	return text
}
