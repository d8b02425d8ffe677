package evidence

import (
	"crypto/ed25519"
	"io"
	"os"
	"path/filepath"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/dungeonq/dungeonq/internal/canon"
	"github.com/dungeonq/dungeonq/internal/record"
)

// A source is the file or directory being verified.
type source struct {
	path  string
	isDir bool
	key   ed25519.PublicKey // the reader's, if any
	kept  *dossier          // filled in for a report
}

// has reports whether s is a directory with an entry of this name.
func (s source) has(name string) bool {
	_, err := os.Lstat(filepath.Join(s.path, name))
	return s.isDir && err == nil
}

// A limit is the most that is read of a file, and the refusal past it.
type limit struct {
	bytes int64
	fault *record.Refusal
}

// read returns a regular file. It looks before it opens, since opening a pipe would wait for ever.
func read(path string, l limit) ([]byte, error) {
	name := filepath.Base(path)
	unreadable := func(why any) error { return errFile.Saying("%s cannot be read: %v. Get a complete copy.", name, why) }
	tooLarge := l.fault.Saying("%s is over %d bytes; check that this is the right file.", name, l.bytes)
	switch info, err := os.Stat(path); {
	case err != nil:
		return nil, unreadable(cause(err))
	case !info.Mode().IsRegular():
		return nil, unreadable("it is not a regular file")
	case info.Size() > l.bytes:
		return nil, tooLarge
	}
	f, err := os.Open(path)
	if err != nil {
		return nil, unreadable(cause(err))
	}
	defer f.Close()
	file, err := io.ReadAll(io.LimitReader(f, l.bytes+1))
	if err != nil {
		return nil, unreadable(cause(err))
	}
	if int64(len(file)) > l.bytes { // it grew after its size was checked
		return nil, tooLarge
	}
	return file, nil
}

// json returns the canonical form of a file in the directory, however it was saved.
func (s source) json(name string, l limit) (jsontext.Value, error) {
	file, err := read(filepath.Join(s.path, name), l)
	if err != nil {
		return nil, err
	}
	text, err := canon.Text(file)
	if err != nil {
		return nil, errInvalid.Saying("%s: %v.", name, err)
	}
	raw, err := canon.Raw(text)
	return raw, malformed(name, err)
}

// malformed words an error of decoding, if there is one.
func malformed(what string, err error) error {
	if err == nil {
		return nil
	}
	return errInvalid.Saying("%s: %s. Get a fresh copy.", what, canon.Explain(err))
}
