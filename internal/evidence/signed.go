package evidence

import (
	"archive/zip"
	"bytes"
	"cmp"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/dungeonq/dungeonq/internal/canon"
	"github.com/dungeonq/dungeonq/internal/page"
	"github.com/dungeonq/dungeonq/internal/record"
)

// maxWhole bounds each file of an export but the log, which is streamed.
const maxWhole = 256 << 20

// ExportFacts are what a signed export holds.
type ExportFacts struct {
	InstallationID string `json:"installationId"`
	KeyID          string `json:"keyId"`
	Log            string `json:"log"`
	LogSize        int64  `json:"logSize"`
	Holds          Tally  `json:"holds"`
}

// An archive is an export whose index has been checked.
type archive struct {
	Contents
	fs.FS
	key    ed25519.PublicKey
	unread map[string]listed
	kept   *dossier // what a report shows; nil if none is wanted
}

func isExport(s source) bool {
	return s.has(indexFile) || s.has(checkpointFile) || !s.isDir && strings.HasSuffix(strings.ToLower(s.path), ".zip")
}

func verifyExport(s source) (Report, error) {
	a := &archive{FS: os.DirFS(s.path), kept: s.kept}
	if !s.isDir {
		z, err := zip.OpenReader(s.path)
		if err != nil {
			return Report{}, errFile.Saying("%s cannot be read: %v. Get a complete copy.", s.path, err)
		}
		defer z.Close()
		for _, f := range z.File { // the reader would quietly rename these
			if !fs.ValidPath(strings.TrimSuffix(f.Name, "/")) || strings.Contains(f.Name, `\`) {
				return Report{}, errDigest.Saying("%s is not in the signed index; remove it.", f.Name)
			}
		}
		a.FS = z
	}
	if err := a.open(s.key); err != nil {
		return Report{}, err
	}
	signed, err := a.whole(checkpointFile)
	if err != nil {
		return Report{}, err
	}
	c, err := record.OpenCheckpoint(string(signed), a.key)
	if err != nil || !c.Of(a.InstallationID) {
		return Report{}, errSignature.Saying("%s is not this installation's, signed by the index's key.", checkpointFile)
	}
	l := &logReader{archive: a, story: newStory(), worlds: map[string]hash.Hash{}}
	if err := a.read(logFile, func(r io.Reader) error { return l.read(r, c) }); err != nil {
		return Report{}, err
	}
	if err := cmp.Or(l.checkRequests(), l.checkWorlds()); err != nil {
		return Report{}, err
	}
	for name := range a.unread {
		return Report{}, errLink.Saying("%s is listed, and nothing in the log accounts for it.", name)
	}
	a.kept.tell(l.story)
	if a.kept != nil {
		a.kept.Signed = true
	}
	report := a.report(s.key != nil, ExportFacts{a.InstallationID, a.VerificationKey.KeyID, c.Origin, c.Size, l.tally.of(l.story)})
	stated := map[string]bool{}
	for _, r := range l.story.requests {
		if r.Receipt == nil {
			continue
		}
		for _, caveat := range caveats(*r.Receipt) {
			if !stated[caveat] {
				report.NotProven, stated[caveat] = append(report.NotProven, caveat), true
			}
		}
	}
	return report, nil
}

// open checks the index, and that there is no file that it does not list.
func (a *archive) open(given ed25519.PublicKey) error {
	text, err := a.content(indexFile)
	if err != nil {
		return err
	}
	var i index
	if err := canon.Decode(text, &i); err != nil {
		return malformed(indexFile, err)
	}
	a.Contents, a.unread = i.Body, map[string]listed{}
	if a.key, err = record.ParseKey([]byte(a.VerificationKey.PublicKey)); err != nil {
		return errInvalid.Saying("%s: verificationKey.publicKey is no public key.", indexFile)
	}
	if err := in(indexFile, cmp.Or(
		need(a.SchemaVersion == exportVersion, errUnknown, "schemaVersion must be %s.", exportVersion),
		need(given == nil || given.Equal(a.key), errSignature,
			"it was signed by %s, which is not the key that you gave.", record.KeyID(a.key)),
		need(record.Signed(a.key, exportVersion, i.Body, i.Signature) && bytes.Equal(text, canon.Indented(i)), errSignature,
			"it was changed after it was signed."),
	)); err != nil {
		return err
	}
	a.kept.embed(indexFile, text)
	for _, f := range a.Files {
		a.unread[f.Name] = f
	}
	return fs.WalkDir(a, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return errFile.Saying("%s cannot be read: %v.", name, cause(err))
		}
		_, isListed := a.unread[name]
		return need(entry.IsDir() && (name == "." || name == "worlds") || entry.Type().IsRegular() && (isListed || name == indexFile),
			errDigest, "%s is not in the signed index; remove it.", name)
	})
}

func (a *archive) openFile(name string) (fs.File, error) {
	if info, err := fs.Stat(a.FS, name); err != nil || !info.Mode().IsRegular() { // opening a pipe would wait for ever
		return nil, errFile.Saying("%s is missing. Get a complete copy.", name)
	}
	return a.Open(name)
}

func (a *archive) content(name string) ([]byte, error) {
	f, err := a.openFile(name)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	content, err := readWhole(f)
	return content, in(name, err)
}

// readWhole returns all that r holds, or refuses it for its size.
func readWhole(r io.Reader) ([]byte, error) {
	content, err := io.ReadAll(io.LimitReader(r, maxWhole+1))
	if err != nil {
		return nil, errFile.Saying("it cannot be read: %v. Get a complete copy.", cause(err))
	}
	if len(content) > maxWhole {
		return nil, errFile.Saying("it is over the limit of %d MiB. Export one incident at a time, with --incident.", maxWhole>>20)
	}
	return content, nil
}

// read streams a listed file to fn. If its bytes are not the signed ones, that is the fault, whatever fn made of them.
func (a *archive) read(name string, fn func(io.Reader) error) error {
	want, ok := a.unread[name]
	if !ok {
		return errLink.Saying("%s is not in the signed index.", name)
	}
	delete(a.unread, name)
	f, err := a.openFile(name)
	if err != nil {
		return err
	}
	defer f.Close()
	sum, copied := sha256.New(), a.kept.room(want.Bytes)
	r := io.TeeReader(io.LimitReader(f, want.Bytes+1), io.MultiWriter(sum, copied))
	fault := fn(r)
	if _, err := io.Copy(io.Discard, r); err != nil || hex.EncodeToString(sum.Sum(nil)) != want.SHA256 {
		return errDigest.Saying("%s is not the file that was signed: it was changed or cut short.", name)
	}
	if text, ok := copied.(*bytes.Buffer); ok {
		a.kept.embed(name, text.Bytes())
	}
	return in(name, fault)
}

func (a *archive) whole(name string) (content []byte, err error) {
	err = a.read(name, func(r io.Reader) (err error) {
		content, err = readWhole(r)
		return err
	})
	return content, err
}

func (a *archive) report(authenticated bool, f ExportFacts) Report {
	signer := "the key that you gave"
	r := Report{Authenticated: authenticated, ExportFacts: &f}
	if !authenticated {
		signer, r.NotProven = "the key that came with them", []string{noKeyGiven}
	}
	r.Checked = []string{
		fmt.Sprintf("The index and the checkpoint are signed by %s, %s, and every file is byte for byte as listed.", signer, f.KeyID),
		fmt.Sprintf("%s, %s and %s are in the signed log, each at its stated place.",
			page.Count(f.Holds.JournalEvents, "journal event"),
			page.Count(f.Holds.WorldEvents, "world event"), page.Count(f.Holds.Calls, "call")),
		"Each world replays, and is the one that its incident's contact names.",
		fmt.Sprintf("Of %s, %d completed: each after its approvals and one claim, with a signed receipt and every readback true.",
			page.Count(f.Holds.Requests, "request"), f.Holds.Receipts),
		fmt.Sprintf("Of %s, %d had an alert taken by a channel.", page.Count(f.Holds.Incidents, "incident"), f.Holds.Alerted),
	}
	if a.WithArguments {
		r.Checked = append(r.Checked, "The calls' arguments that are here match their signed digests.")
	}
	if a.IncidentID != "" {
		r.NotProven = append(r.NotProven, "That the entries left out belong to other incidents. That is the signer's word.")
	}
	r.NotProven = append(r.NotProven,
		"That the key's holder is honest: they could sign another history. Only an Observer that kept earlier checkpoints shows that.",
		"A breach: contact means only that someone used the decoy's token.", notPresence)
	return r
}
