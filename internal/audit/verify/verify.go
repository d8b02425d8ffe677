// Package verify checks evidence offline, with no database and no network. It recognises
// the kind of evidence by its content, and says what a passing check does not prove.
//
// It knows signed exports, receipts and world bundles. A caller adds any other format as a [Kind].
package verify

import (
	"cmp"
	"crypto/ed25519"
	"os"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/dungeonq/dungeonq/internal/audit/format"
	"github.com/dungeonq/dungeonq/internal/base/refusal"
)

// ErrUnreadable means that nothing was checked, because the path cannot be opened.
var ErrUnreadable = refusal.New(refusal.Invalid, "PATH_UNREADABLE", "The path cannot be opened.")

// A Result says what valid evidence showed.
type Result struct {
	Valid         bool     `json:"valid"`
	Kind          string   `json:"kind"`
	Authenticated bool     `json:"authenticated"` // It was signed by the key that the reader supplied.
	Checked       []string `json:"checked"`
	NotProven     []string `json:"notProven"`
	Claim         string   `json:"claim,omitzero"`

	*WorldFacts
	*ResponseFacts
	*ExportFacts
	// OtherFacts is a JSON object whose members are added to the result's. It is for a [Kind] defined elsewhere.
	OtherFacts jsontext.Value `json:",embed"`
}

// A Kind is one format of evidence.
type Kind struct {
	// Name becomes [Result.Kind], unless Verify sets a more exact one.
	Name string
	// Matches reports whether the source looks like this kind. It need not be valid.
	Matches func(Source) bool
	// Verify returns the first fault that it finds, as a refusal. It adds what a report should show to [Source.Contents].
	Verify func(Source) (Result, error)
}

// Evidence checks the file or directory at path. If key is not nil, it accepts only what that key signed.
//
// The error is a [refusal.Error]: either [ErrUnreadable], or the first fault, naming the file and field that have it.
func Evidence(path string, key ed25519.PublicKey, others ...Kind) (Result, error) {
	return run(Source{Path: path, Key: key}, others)
}

// Inspect checks evidence as [Evidence] does without a key, and also returns what a report shows of it.
func Inspect(path string, others ...Kind) (Result, *Contents, error) {
	contents := &Contents{}
	result, err := run(Source{Path: path, Contents: contents}, others)
	if err != nil {
		return Result{}, nil, err
	}
	return result, contents, nil
}

func run(source Source, others []Kind) (Result, error) {
	info, err := os.Stat(source.Path)
	if err != nil {
		return Result{}, ErrUnreadable.Withf("Cannot open %q: %v. Check the path.", source.Path, withoutPath(err))
	}
	source.IsDir = info.IsDir()

	// The bundle comes last, because it matches any file.
	kinds := slices.Concat([]Kind{exportKind, receiptKind}, others, []Kind{bundleKind})
	i := slices.IndexFunc(kinds, func(kind Kind) bool { return kind.Matches(source) })
	if i < 0 {
		return Result{}, format.ErrUnknown.Withf(
			"%s holds no evidence. Give the whole directory that was written, or the file of a world bundle.", source.Path)
	}
	result, err := kinds[i].Verify(source)
	if err != nil {
		return Result{}, err
	}
	if source.Key != nil && !result.Authenticated {
		return Result{}, format.ErrUnsigned
	}
	result.Valid = true
	result.Kind = cmp.Or(result.Kind, kinds[i].Name)
	return result, nil
}
