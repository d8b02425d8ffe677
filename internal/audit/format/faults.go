package format

import (
	"errors"

	"github.com/dungeonq/dungeonq/internal/base/canon"
	"github.com/dungeonq/dungeonq/internal/base/refusal"
)

// The faults that evidence can have. A world bundle can also have those of package world.
var (
	ErrUnknown   = refusal.New(refusal.Failed, "EVIDENCE_UNKNOWN", "This version does not know this kind of evidence.")
	ErrFile      = refusal.New(refusal.Failed, "EVIDENCE_FILE_UNREADABLE", "A file of the evidence cannot be read.")
	ErrTooLarge  = refusal.New(refusal.Failed, "EVIDENCE_TOO_LARGE", "A file is over its size limit.")
	ErrInvalid   = refusal.New(refusal.Failed, "EVIDENCE_INVALID", "A file is not in the expected format.")
	ErrDigest    = refusal.New(refusal.Failed, "EVIDENCE_DIGEST_MISMATCH", "Something does not match its digest.")
	ErrChain     = refusal.New(refusal.Failed, "EVIDENCE_CHAIN_BROKEN", "The journal's hash chain is broken.")
	ErrLink      = refusal.New(refusal.Failed, "EVIDENCE_LINK_BROKEN", "Two parts of the evidence disagree.")
	ErrSignature = refusal.New(refusal.Failed, "SIGNATURE_INVALID", "A signature does not verify.")
	ErrUnproven  = refusal.New(refusal.Failed, "PROOF_NOT_PASSED", "The proof did not pass every check.")
	ErrUnsigned  = refusal.New(refusal.Failed, "EVIDENCE_UNSIGNED",
		"This kind of evidence is not signed, so no key can vouch for it. Leave --key out to check the rest.")
)

// At puts the place of a fault, such as a file or a line, before its message, and keeps its code.
// Nil, and an error that is not a refusal, are returned as they are.
func At(place string, err error) error {
	if fault, ok := errors.AsType[*refusal.Error](err); ok {
		return fault.Withf("%s: %s", place, fault.Message)
	}
	return err
}

// Malformed turns the error from decoding something into a fault.
func Malformed(what string, err error) error {
	return ErrInvalid.Withf("%s: %s. Get a fresh copy.", what, canon.Explain(err))
}
