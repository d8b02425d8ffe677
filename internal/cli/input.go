package cli

import (
	"crypto/ed25519"
	"io"
	"os"

	"github.com/dungeonq/dungeonq/internal/record"
)

// maxInput is past every format's own limit, which gives the better message.
const maxInput = 16 << 20

// readInput reads a file that the command line names, or standard input for "-".
func readInput(path string) ([]byte, error) {
	f, err := os.Stdin, error(nil)
	if path != "-" {
		f, err = os.Open(path)
	}
	var content []byte
	if err == nil {
		defer f.Close()
		content, err = io.ReadAll(io.LimitReader(f, maxInput))
	}
	if err != nil {
		return nil, record.Refuse(record.Invalid, "PATH_UNREADABLE", "%v; check the path.", err)
	}
	return content, nil
}

// readKey returns nil if no file was named.
func readKey(path *string) (ed25519.PublicKey, error) {
	if path == nil {
		return nil, nil
	}
	file, err := readInput(*path)
	if err != nil {
		return nil, err
	}
	return record.ParseKey(file)
}
