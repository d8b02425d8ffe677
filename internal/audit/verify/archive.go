package verify

import (
	"archive/zip"
	"bytes"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/hex"
	"io"
	"io/fs"
	"strings"

	"github.com/dungeonq/dungeonq/internal/audit/format"
	"github.com/dungeonq/dungeonq/internal/audit/record"
	"github.com/dungeonq/dungeonq/internal/base/canon"
)

// maxFileBytes limits each file of an export but the log, which is streamed.
const maxFileBytes = 256 << 20

// An archive gives access to the files of an export whose index has been checked.
// Each file can be read once, and is compared with the index as it is read.
type archive struct {
	files    fs.FS
	index    format.IndexBody
	key      ed25519.PublicKey            // that signed the index
	unread   map[string]format.IndexEntry // by name
	contents *Contents
}

// checkZipNames refuses the names that the zip reader would silently change into other names.
func checkZipNames(z *zip.Reader) error {
	for _, file := range z.File {
		if !fs.ValidPath(strings.TrimSuffix(file.Name, "/")) || strings.Contains(file.Name, `\`) {
			return notInIndex(file.Name)
		}
	}
	return nil
}

func notInIndex(name string) error {
	return format.ErrDigest.Withf("%s is not in the signed index; remove it.", name)
}

// openArchive checks an export's index, and that the export has no file that the index does not list.
func openArchive(files fs.FS, source Source) (*archive, error) {
	file, err := openRegular(files, format.IndexFile)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	content, err := readAll(file)
	if err != nil {
		return nil, format.At(format.IndexFile, err)
	}
	var index format.Index
	if err := canon.Decode(content, &index); err != nil {
		return nil, format.Malformed(format.IndexFile, err)
	}
	key, err := checkIndex(index, content, source.Key)
	if err != nil {
		return nil, format.At(format.IndexFile, err)
	}
	source.Contents.Embed(format.IndexFile, content)

	a := &archive{files: files, index: index.Body, key: key, unread: map[string]format.IndexEntry{}, contents: source.Contents}
	for _, entry := range index.Body.Files {
		a.unread[entry.Name] = entry
	}
	if err := fs.WalkDir(files, ".", a.checkListed); err != nil {
		return nil, err
	}
	return a, nil
}

// checkIndex returns the key that signed an index. That must be the reader's key, if the reader supplied one.
func checkIndex(index format.Index, content []byte, readersKey ed25519.PublicKey) (ed25519.PublicKey, error) {
	key, err := record.ParseKey([]byte(index.Body.VerificationKey.PublicKey))
	if err != nil {
		return nil, format.ErrInvalid.Withf("verificationKey.publicKey is not a public key.")
	}
	if index.Body.SchemaVersion != format.ExportVersion {
		return nil, format.ErrUnknown.Withf("schemaVersion must be %s.", format.ExportVersion)
	}
	if readersKey != nil && !readersKey.Equal(key) {
		return nil, format.ErrSignature.Withf("it was signed by %s, which is not the key that you gave.", canon.KeyID(key))
	}
	if !record.Signed(key, format.ExportVersion, index.Body, index.Signature) || !bytes.Equal(content, canon.Indented(index)) {
		return nil, format.ErrSignature.Withf("it was changed after it was signed.")
	}
	return key, nil
}

// checkListed is an [fs.WalkDirFunc] that accepts only the export's own directories, and regular files that the index lists.
func (a *archive) checkListed(name string, entry fs.DirEntry, err error) error {
	if err != nil {
		return format.ErrFile.Withf("%s cannot be read: %v.", name, withoutPath(err))
	}
	if entry.IsDir() && (name == "." || name == format.WorldsDir) {
		return nil
	}
	_, listed := a.unread[name]
	if entry.Type().IsRegular() && (listed || name == format.IndexFile) {
		return nil
	}
	return notInIndex(name)
}

// stream passes a listed file to check. If the file's bytes are not the signed ones,
// that is the fault reported, whatever check returned.
func (a *archive) stream(name string, check func(io.Reader) error) error {
	entry, listed := a.unread[name]
	if !listed {
		return format.ErrLink.Withf("%s is not in the signed index.", name)
	}
	delete(a.unread, name)
	file, err := openRegular(a.files, name)
	if err != nil {
		return err
	}
	defer file.Close()

	sum := sha256.New()
	r := io.TeeReader(io.LimitReader(file, entry.Bytes+1), sum)
	var copied *bytes.Buffer
	if a.contents.hasRoomFor(entry.Bytes) {
		copied = new(bytes.Buffer)
		r = io.TeeReader(r, copied)
	}
	fault := check(r)
	if _, err := io.Copy(io.Discard, r); err != nil || hex.EncodeToString(sum.Sum(nil)) != entry.SHA256 {
		return format.ErrDigest.Withf("%s is not the file that was signed: it was changed or cut short.", name)
	}
	if fault != nil {
		return format.At(name, fault)
	}
	switch {
	case copied == nil:
	case name == format.LogFile:
		a.contents.EmbedJournal(name, copied.Bytes())
	default:
		a.contents.Embed(name, copied.Bytes())
	}
	return nil
}

// read returns the bytes of a listed file.
func (a *archive) read(name string) ([]byte, error) {
	var content []byte
	err := a.stream(name, func(r io.Reader) (err error) {
		content, err = readAll(r)
		return err
	})
	return content, err
}

// openRegular checks a file's type before opening it, since opening a pipe would wait for ever.
func openRegular(files fs.FS, name string) (fs.File, error) {
	if info, err := fs.Stat(files, name); err != nil || !info.Mode().IsRegular() {
		return nil, format.ErrFile.Withf("%s is missing. Get a complete copy.", name)
	}
	return files.Open(name)
}

// readAll returns all that r holds, unless that is over [maxFileBytes].
func readAll(r io.Reader) ([]byte, error) {
	content, err := io.ReadAll(io.LimitReader(r, maxFileBytes+1))
	if err != nil {
		return nil, format.ErrFile.Withf("it cannot be read: %v. Get a complete copy.", withoutPath(err))
	}
	if len(content) > maxFileBytes {
		return nil, format.ErrFile.Withf(
			"it is over the limit of %d MiB. Export one incident at a time, with --incident.", maxFileBytes>>20)
	}
	return content, nil
}
