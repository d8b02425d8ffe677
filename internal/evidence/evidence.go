// Package evidence exports the record, and checks and shows it offline. It tells the kind of
// evidence by its content, and says what a passing check does not prove.
package evidence

import (
	"cmp"
	"crypto/ed25519"
	"errors"
	"io/fs"
	"os"

	"github.com/dungeonq/dungeonq/internal/record"
	"github.com/dungeonq/dungeonq/internal/study"
)

// ErrUnreadable means that nothing was checked: the path given cannot be opened.
var ErrUnreadable = record.Refuse(record.Invalid, "PATH_UNREADABLE", "The path cannot be opened.")

// The faults of evidence. A world bundle has the codes of package world too.
var (
	errUnknown   = record.Refuse(record.Failed, "EVIDENCE_UNKNOWN", "This is no kind of evidence that this version knows.")
	errFile      = record.Refuse(record.Failed, "EVIDENCE_FILE_UNREADABLE", "A file of the evidence cannot be read.")
	errTooLarge  = record.Refuse(record.Failed, "EVIDENCE_TOO_LARGE", "A file is over its limit.")
	errInvalid   = record.Refuse(record.Failed, "EVIDENCE_INVALID", "A file is not in its format.")
	errDigest    = record.Refuse(record.Failed, "EVIDENCE_DIGEST_MISMATCH", "Something does not match its digest.")
	errChain     = record.Refuse(record.Failed, "EVIDENCE_CHAIN_BROKEN", "The journal's hash chain is broken.")
	errLink      = record.Refuse(record.Failed, "EVIDENCE_LINK_BROKEN", "Two parts of the evidence disagree.")
	errSignature = record.Refuse(record.Failed, "SIGNATURE_INVALID", "A signature does not verify.")
	errUnsigned  = record.Refuse(record.Failed, "EVIDENCE_UNSIGNED",
		"This kind of evidence is not signed, so no key can vouch for it. Leave --key out to check the rest.")
	errUnproven = record.Refuse(record.Failed, "PROOF_NOT_PASSED", "The proof did not pass every check.")
)

// A Report says what valid evidence showed.
type Report struct {
	Valid         bool     `json:"valid"`
	Kind          string   `json:"kind"`
	Authenticated bool     `json:"authenticated"` // a key that the reader brought signed it
	Checked       []string `json:"checked"`
	NotProven     []string `json:"notProven"`
	Claim         string   `json:"claim,omitzero"`

	Study *study.Results `json:"study,omitzero"`

	*WorldFacts
	*ResponseFacts
	*PilotFacts
	*ExportFacts
}

// A kind is one form of evidence.
type kind struct {
	name   string
	is     func(source) bool
	verify func(source) (Report, error)
}

// kinds are tried in order. A bundle comes last, and takes any file.
var kinds = []kind{
	{"export", isExport, verifyExport},
	{"defense-proof", isDefenseProof, verifyDefenseProof},
	{"assistant-proof", isAssistantProof, verifyAssistantProof},
	{"receipt", isReceipt, verifyReceipt},
	{"study", isStudy, verifyStudy},
	{"pilot", isPilot, verifyPilot},
	{"world-bundle", isBundle, verifyBundle},
}

// Verify checks the file or directory at path. Its error is a [record.Refusal]:
// [ErrUnreadable], or the first fault, with the file and field that have it.
// Given a key, it accepts only what that key signed.
func Verify(path string, key ed25519.PublicKey) (Report, error) {
	return verify(source{path: path, key: key})
}

func verify(s source) (Report, error) {
	path, key := s.path, s.key
	info, err := os.Stat(path)
	if err != nil {
		return Report{}, ErrUnreadable.Saying("Cannot open %q: %v. Check the path.", path, cause(err))
	}
	s.isDir = info.IsDir()
	for _, k := range kinds {
		if k.is(s) {
			report, err := k.verify(s)
			if err != nil {
				return Report{}, err
			}
			if key != nil && !report.Authenticated {
				return Report{}, errUnsigned
			}
			report.Valid, report.Kind = true, cmp.Or(report.Kind, k.name)
			return report, nil
		}
	}
	return Report{}, errUnknown.Saying("%s holds no evidence. Give the whole directory that was written, or the file of a world bundle.",
		path)
}

// cause drops the path that a message has already named.
func cause(err error) error {
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		return e.Err
	}
	return err
}

// in names the file that a refusal is about, keeping its code.
func in(file string, err error) error {
	if r, ok := errors.AsType[*record.Refusal](err); ok {
		return r.Saying("%s: %s", file, r.Message)
	}
	return err
}

// need returns a fault unless ok. With [cmp.Or] it makes a list of rules.
func need(ok bool, fault *record.Refusal, format string, args ...any) error {
	if ok {
		return nil
	}
	return fault.Saying(format, args...)
}
