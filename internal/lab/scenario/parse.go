package scenario

import (
	"fmt"

	"github.com/go-json-experiment/json"

	"github.com/dungeonq/dungeonq/internal/base/canon"
	"github.com/dungeonq/dungeonq/internal/base/refusal"
	"github.com/dungeonq/dungeonq/internal/base/text"
)

const (
	maxIssues     = 20  // how many issues a refusal lists
	maxPathLength = 300 // how much of an issue's path is kept, since the pack's author chooses the keys in it

	// maxFileBytes is the size of the largest pack when it is saved as UTF-16 with a byte-order mark.
	maxFileBytes = 2*MaxBytes + 2
)

// ErrInvalid is the refusal of a pack that is not valid. The copy that [Parse] returns lists the first issues found.
var ErrInvalid = refusal.New(refusal.Invalid, "SCENARIO_INVALID", "The scenario pack is not valid. Correct its issues and try again.")

// Parse validates a pack and decodes it. Every pack goes through it, whether it
// comes from a file, an upload or a tool call.
func Parse(file []byte) (*Pack, error) {
	var v validator
	source, ok := v.load(file)
	if ok {
		packRule.check(&v, "$", v.root)
	}
	if len(v.issues) > 0 {
		invalid := *ErrInvalid
		invalid.Issues = v.issues
		return nil, &invalid
	}

	// The format allows an integer to be written as 98.0 or 9.8e1. The decoder
	// would refuse those, so it is given the canonical form, where both are 98.
	canonical, err := canon.Raw(source)
	if err != nil {
		return nil, fmt.Errorf("put the scenario pack in canonical form: %w", err)
	}
	var pack Pack
	if err := json.Unmarshal(canonical, &pack); err != nil {
		return nil, fmt.Errorf("decode the scenario pack: %w", err)
	}
	return &pack, nil
}

// A validator collects the issues of one pack.
type validator struct {
	root   *node // the whole pack, for rules that compare one field with another
	issues []refusal.Issue
}

// report records an issue, unless the list is already full.
func (v *validator) report(path, code, format string, args ...any) {
	if v.full() {
		return
	}
	v.issues = append(v.issues, refusal.Issue{Path: text.Clip(path, maxPathLength), Code: code, Message: fmt.Sprintf(format, args...)})
}

func (v *validator) full() bool { return len(v.issues) >= maxIssues }

// load reads the file into v.root, and returns its text as UTF-8. If the file is
// too large or is not JSON, load reports that as the only issue and returns false.
func (v *validator) load(file []byte) (source []byte, ok bool) {
	if len(file) > maxFileBytes {
		v.reportTooLarge()
		return nil, false
	}
	source, err := text.DecodeFile(file)
	if len(source) > MaxBytes {
		v.reportTooLarge()
		return nil, false
	}
	if err != nil {
		v.reportNotJSON(err, source)
		return nil, false
	}
	v.root, err = v.readTree(source)
	if err != nil {
		v.reportNotJSON(err, source)
		return nil, false
	}
	return source, true
}

func (v *validator) reportTooLarge() {
	v.report("$", "INPUT_TOO_LARGE", "The pack is too large. Shorten it to %d bytes or fewer.", MaxBytes)
}

// reportNotJSON replaces any issues that were found before the syntax error.
func (v *validator) reportNotJSON(err error, source []byte) {
	v.issues = nil
	v.report("$", "JSON_INVALID", "Give one JSON object, without comments, trailing commas or repeated keys: %s.",
		canon.Locate(err, source))
}
