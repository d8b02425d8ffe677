// Package target says what every protected thing must be able to do.
package target

import (
	"context"

	"github.com/dungeonq/dungeonq/internal/record"
	"github.com/dungeonq/dungeonq/internal/secret"
)

// A Target is something that an approved request can change. Its errors and
// findings are shown to people and journaled, so they never hold a secret.
type Target interface {
	// Describe does no I/O.
	Describe() Description
	// Check changes nothing. An error refuses the apply before any claim.
	Check(ctx context.Context) error
	// Apply carries out the claim. Called again, after any failure or crash,
	// it finishes the same effect and never starts a second.
	Apply(ctx context.Context, c Claim) error
	// Lookup says what became of the claim, and changes nothing.
	Lookup(ctx context.Context, c Claim) (Landing, error)
	// ReadBack tries each readback of the effect, and changes nothing.
	ReadBack(ctx context.Context, c Claim) Readback
}

// A Description is what a manifest says of a target.
type Description struct {
	Name, Kind   string
	Effect       record.Effect
	ConfigDigest string // changes when the meaning of an approval would
	Approvals    int
	Before       string // its condition before the effect, for the receipt
	After        string
	Refusal      error // of every request, if the target can take none
}

// The conditions of a credential, before and after its rotation.
const (
	Active  = "CREDENTIAL_ACTIVE"
	Rotated = "CREDENTIAL_ROTATED"
)

// A Claim is the right to carry out one approved manifest.
type Claim struct {
	Manifest record.Manifest
	// DecoyKey is the credential of the incident's world; zero if there is none.
	DecoyKey secret.Value
	Memory   Memory
	// Warn alerts the Owner.
	Warn func(ctx context.Context, title string) error
}

// Memory is what a claim keeps across failures and crashes, sealed.
type Memory interface {
	// Recall returns what was remembered for step, and whether anything was.
	Recall(step string) (secret.Value, bool)
	// Remember journals step and seals value, durably. It fails once another
	// process holds the claim; the caller must then do nothing more.
	Remember(ctx context.Context, step string, value secret.Value) error
}

// Landing is what a lookup learned of an effect.
type Landing int

// What a lookup can learn.
const (
	Uncertain Landing = iota // not seen, but it may yet land
	Landed
	Impossible // it provably did not land, and cannot
)

// A Readback is the outcome of trying an effect from outside. A timeout is no
// denial: a check is true only if the answer that proves it was seen.
type Readback struct {
	Checks   record.Checks
	Findings []string // one sentence for each thing seen
	Doubts   []string // those of the findings that count against the proof
	Before   string   // the target's condition before the effect, if it was not the usual one
}

// A Real target protects something that people depend on. Approving its effect
// takes a second factor, and a claim on it can be resumed or abandoned.
type Real interface {
	Target
	// Inspect tries what Check does, and all else that a proof will need. It changes nothing.
	Inspect(ctx context.Context) []Precondition
	// Preview says in sentences what the effect would disturb.
	Preview(ctx context.Context) []string
	// Revived returns where the secret that a claim replaced is accepted again.
	Revived(ctx context.Context, m Memory) (routes []string)
	// Current returns the secret that the application is using.
	Current(ctx context.Context) (secret.Value, error)
}

// A Precondition is one thing that must hold before an effect. If it does not, Detail gives the remedy.
type Precondition struct {
	Name   string `json:"name"`
	OK     bool   `json:"ok"`
	Detail string `json:"detail"`
}

// Holds makes a precondition of an error.
func Holds(name string, err error) Precondition {
	if err != nil {
		return Precondition{Name: name, Detail: err.Error()}
	}
	return Precondition{Name: name, OK: true}
}

// A Counted target knows its own generation.
type Counted interface {
	Generation(ctx context.Context) (int64, error)
}
