// Package evidence holds the formats of what the labs write down, and the rules that verify each:
// defense proofs, assistant proofs, studies and pilots.
package evidence

import (
	"github.com/go-json-experiment/json"

	"github.com/dungeonq/dungeonq/internal/audit/format"
	"github.com/dungeonq/dungeonq/internal/audit/verify"
	"github.com/dungeonq/dungeonq/internal/base/canon"
)

// Kinds returns the labs' formats, for the verifier and the report. The first that matches is used.
func Kinds() []verify.Kind {
	return []verify.Kind{
		{Name: "defense-proof", Matches: isDefenseProof, Verify: verifyDefenseProof},
		{Name: "assistant-proof", Matches: isAssistantProof, Verify: verifyAssistantProof},
		{Name: "study", Matches: isStudy, Verify: verifyStudy},
		{Name: "pilot", Matches: isPilot, Verify: verifyPilot},
		{Name: "part-of-proof", Matches: isPartOfProof, Verify: refusePartOfProof},
	}
}

var (
	proofLimit      = verify.Limit{Bytes: 1 << 20, Fault: format.ErrTooLarge}
	governanceLimit = verify.Limit{Bytes: 16 << 20, Fault: format.ErrTooLarge}
	otherFileLimit  = verify.Limit{Bytes: 8 << 20, Fault: format.ErrTooLarge}
)

// load decodes a file of the source's directory into v, ignoring members that v lacks. It returns the digest of the whole file.
func load(source verify.Source, name string, v any) (digest string, err error) {
	raw, err := source.ReadJSON(name, otherFileLimit)
	if err != nil {
		return "", err
	}
	if err := json.Unmarshal(raw, v); err != nil {
		return "", format.Malformed(name, err)
	}
	return canon.Sum(raw), nil
}
