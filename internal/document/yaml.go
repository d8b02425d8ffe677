// Package document reads the YAML that people write, and reports each mistake
// with its line. It is pure.
package document

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/dungeonq/dungeonq/internal/canon"
	"github.com/dungeonq/dungeonq/internal/record"
)

const maxBytes = 4 << 20

// A Document is a file that was decoded, and knows where each of its values stands.
type Document struct {
	name, code string
	root       yaml.Node
}

// These put the library's messages in the writer's terms, without the values that it quotes: one may be a secret.
var (
	unknownKey = regexp.MustCompile(`field (\S+) not found in type .*`)
	wrongType  = regexp.MustCompile("(?s)cannot unmarshal !!\\w+(?: `.*`)? into (\\S+).*")
)

// Decode reads file into v, refusing unknown keys. Its refusals name the file, and have this code.
func Decode(name, code string, file []byte, v any) (*Document, error) {
	d := &Document{name: name, code: code}
	text, err := canon.Text(file)
	if len(file) > maxBytes {
		err = fmt.Errorf("it is over %d bytes", maxBytes)
	}
	if err == nil {
		dec := yaml.NewDecoder(bytes.NewReader(text))
		dec.KnownFields(true)
		var more yaml.Node
		if err = dec.Decode(v); errors.Is(err, io.EOF) {
			return d, nil
		} else if err == nil && dec.Decode(&more) == nil && len(more.Content) > 0 && more.Content[0].Tag != "!!null" {
			err = fmt.Errorf("line %d: a second document starts here; remove its ---", more.Line)
		}
	}
	if err == nil {
		return d, yaml.Unmarshal(text, &d.root)
	}
	message := strings.TrimPrefix(err.Error(), "yaml: ")
	if typed, ok := errors.AsType[*yaml.TypeError](err); ok {
		message = unknownKey.ReplaceAllString(typed.Errors[0], "$1 is not a known key here; check its spelling and indentation")
		if m := wrongType.FindStringSubmatchIndex(message); m != nil {
			message = message[:m[0]] + "this must be " + expected(message[m[2]:m[3]])
		}
	} else if strings.HasPrefix(message, "line ") && !strings.Contains(message, "second document") {
		message += "; indent with spaces, and quote any value that holds a colon or #"
	}
	return nil, record.Refuse(record.Invalid, code, "%s: %s.", name, message)
}

func expected(goType string) string {
	switch {
	case strings.HasPrefix(goType, "[]"):
		return "a list, such as [a, b]"
	case goType == "time.Duration":
		return "a length of time, such as 90s, 15m or 24h"
	case strings.HasPrefix(goType, "int"), strings.HasPrefix(goType, "uint"):
		return "a whole number"
	case goType == "bool":
		return "true or false"
	case goType == "string", strings.HasSuffix(goType, "Secret"):
		return "one piece of text"
	}
	return "a group of keys and values"
}

// Fault refuses the value at a path such as alerts.0.url. One that is absent is reported at the nearest that is there.
func (d *Document) Fault(path, format string, args ...any) error {
	line, n := 1, &d.root
	if len(n.Content) > 0 {
		n = n.Content[0]
	}
	for key := range strings.SplitSeq(path, ".") {
		var next *yaml.Node
		for i, child := range n.Content {
			if n.Kind == yaml.SequenceNode && strconv.Itoa(i) == key {
				next, line = child, child.Line
			} else if n.Kind == yaml.MappingNode && i%2 == 0 && child.Value == key {
				next, line = n.Content[i+1], child.Line
			}
		}
		n = next
		if n == nil {
			break
		}
	}
	return record.Refuse(record.Invalid, d.code, "%s: line %d: %s %s.", d.name, line, path, fmt.Sprintf(format, args...))
}

// Need is [Document.Fault] unless ok. With cmp.Or it makes a list of rules.
func (d *Document) Need(ok bool, path, format string, args ...any) error {
	if ok {
		return nil
	}
	return d.Fault(path, format, args...)
}
