package canon

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// Text returns a saved file as UTF-8, following its byte-order mark if it has
// one. A damaged character is refused, never replaced.
func Text(file []byte) ([]byte, error) {
	text, intact := bytes.TrimPrefix(file, []byte("\ufeff")), true
	switch {
	case bytes.HasPrefix(file, []byte{0xff, 0xfe}):
		text, intact = fromUTF16(file[2:], binary.LittleEndian)
	case bytes.HasPrefix(file, []byte{0xfe, 0xff}):
		text, intact = fromUTF16(file[2:], binary.BigEndian)
	}
	if !intact || !utf8.Valid(text) {
		return nil, errors.New("the file is not UTF-8 or UTF-16; save it as UTF-8")
	}
	return text, nil
}

func fromUTF16(b []byte, order binary.ByteOrder) (text []byte, intact bool) {
	units := make([]uint16, len(b)/2)
	for i := range units {
		units[i] = order.Uint16(b[2*i:])
	}
	runes := utf16.Decode(units)
	return []byte(string(runes)), len(b)%2 == 0 && slices.Equal(utf16.Encode(runes), units)
}

// Line returns the one line of a file that holds a secret, without the line ends that editors add.
func Line(file []byte) (string, error) {
	text, err := Text(file)
	line := strings.Trim(string(text), "\r\n")
	if strings.ContainsAny(line, "\r\n") {
		return "", errors.New("it has several lines; leave only the secret in it")
	}
	return line, err
}
