package cli

import (
	"crypto/ed25519"
	"io"
	"os"

	"github.com/dungeonq/dungeonq/internal/audit/record"
	"github.com/dungeonq/dungeonq/internal/base/refusal"
)

// maxInput leaves room for the largest input that a command takes: an inventory
// of 20,000 rows with the longest names and labels, saved as UTF-16.
const maxInput = 64 << 20

var (
	errUnreadable = refusal.New(refusal.Invalid, "PATH_UNREADABLE", "The file cannot be read.")
	errTooLarge   = refusal.New(refusal.Invalid, "INPUT_TOO_LARGE", "The file is too large.")
)

// readInput reads the whole of a file that the command line names, or of standard input for "-".
func (a *app) readInput(path string) ([]byte, error) {
	name, source := "Standard input", a.in
	if path != "-" {
		f, err := os.Open(path)
		if err != nil {
			return nil, errUnreadable.Withf("%v; check the path.", err)
		}
		defer f.Close()
		name, source = path, f
	}
	content, err := io.ReadAll(io.LimitReader(source, maxInput+1))
	if err != nil {
		return nil, errUnreadable.Withf("%v; check the path.", err)
	}
	if len(content) > maxInput {
		return nil, errTooLarge.Withf(
			"%s is over the limit of %d MiB, so none of it was used. Check that it is the right file; split an inventory into several.",
			name, maxInput>>20)
	}
	return content, nil
}

// readKey reads a public key file. It returns nil if path is nil.
func (a *app) readKey(path *string) (ed25519.PublicKey, error) {
	if path == nil {
		return nil, nil
	}
	file, err := a.readInput(*path)
	if err != nil {
		return nil, err
	}
	return record.ParseKey(file)
}
