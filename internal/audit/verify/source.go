package verify

import (
	"crypto/ed25519"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/dungeonq/dungeonq/internal/audit/format"
	"github.com/dungeonq/dungeonq/internal/base/canon"
	"github.com/dungeonq/dungeonq/internal/base/refusal"
	"github.com/dungeonq/dungeonq/internal/base/text"
)

// A Source is the file or directory being verified.
type Source struct {
	Path     string
	IsDir    bool
	Key      ed25519.PublicKey // nil if the reader supplied none
	Contents *Contents         // nil unless a report is wanted
}

// A Limit is the largest size of a file, and the refusal for a larger one.
type Limit struct {
	Bytes int64
	Fault *refusal.Error
}

// Has reports whether the source is a directory with an entry of this name.
func (s Source) Has(name string) bool {
	if !s.IsDir {
		return false
	}
	_, err := os.Lstat(filepath.Join(s.Path, name))
	return err == nil
}

// ReadJSON returns the canonical form of a JSON file in the source's directory, whatever its encoding and line ends.
func (s Source) ReadJSON(name string, limit Limit) (jsontext.Value, error) {
	return readJSON(filepath.Join(s.Path, name), name, limit)
}

// Read returns the bytes of a source that is a single file.
func (s Source) Read(limit Limit) ([]byte, error) { return readFile(s.Path, limit) }

func readJSON(path, name string, limit Limit) (jsontext.Value, error) {
	file, err := readFile(path, limit)
	if err != nil {
		return nil, err
	}
	decoded, err := text.DecodeFile(file)
	if err != nil {
		return nil, format.ErrInvalid.Withf("%s: %v.", name, err)
	}
	canonical, err := canon.Raw(decoded)
	if err != nil {
		return nil, format.Malformed(name, err)
	}
	return canonical, nil
}

// readFile returns the bytes of a regular file. It checks the file's type before opening it, since opening a pipe would wait for ever.
func readFile(path string, limit Limit) ([]byte, error) {
	name := filepath.Base(path)
	unreadable := func(why any) error {
		return format.ErrFile.Withf("%s cannot be read: %v. Get a complete copy.", name, why)
	}
	tooLarge := limit.Fault.Withf("%s is over %d bytes; check that this is the right file.", name, limit.Bytes)

	info, err := os.Stat(path)
	if err != nil {
		return nil, unreadable(withoutPath(err))
	}
	if !info.Mode().IsRegular() {
		return nil, unreadable("it is not a regular file")
	}
	if info.Size() > limit.Bytes {
		return nil, tooLarge
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, unreadable(withoutPath(err))
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, limit.Bytes+1))
	if err != nil {
		return nil, unreadable(withoutPath(err))
	}
	if int64(len(content)) > limit.Bytes { // It grew after its size was checked.
		return nil, tooLarge
	}
	return content, nil
}

// withoutPath drops the path from a file system's error, for a message that has already named it.
func withoutPath(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}
