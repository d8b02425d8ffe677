// Package target says what every protected thing must be able to do.
package target

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/dungeonq/dungeonq/internal/record"
	"github.com/dungeonq/dungeonq/internal/secret"
)

// A Target is something that an approved request can change. Its errors and
// findings are shown to people and journaled, so they never hold a secret.
type Target interface {
	// Describe does no I/O.
	Describe() Description
	// Check changes nothing at the target. An error refuses the apply before any claim.
	Check(ctx context.Context, known KnownSecrets) error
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
	// DigestsWithFewerRoutes are the digests that this configuration had before routes were added to
	// it. A claim made under one of them may go on, because a new route only adds to what is proven.
	DigestsWithFewerRoutes []string
	Approvals              int
	Before                 string // its condition before the effect, for the receipt
	After                  string
	Refusal                error // of every request, if the target can take none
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
	Progress Progress
	Known    KnownSecrets
	// Warn alerts the Owner.
	Warn func(ctx context.Context, title string) error
}

// Progress holds the records that a claim keeps across failures and crashes. They are stored encrypted.
type Progress interface {
	// Load returns the named record, and whether there is one.
	Load(name string) (secret.Value, bool)
	// Save replaces the named record and journals the step that it belongs to, in one durable commit.
	// It fails once another process holds the claim, and the caller must then do nothing more.
	Save(ctx context.Context, step, name string, record secret.Value) error
}

// KnownSecrets are the values that have been seen to work as one target's secret.
type KnownSecrets interface {
	Contains(ctx context.Context, value secret.Value) (bool, error)
	Add(ctx context.Context, value secret.Value) error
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
	// Scope says where the checks were made, for a target that has other ways in than those.
	Scope string
	// SweepAfter is how long to wait before calling [Real.SweepAgain], or zero if that is not needed.
	SweepAfter time.Duration
}

// A Real target protects something that people depend on. Approving its effect
// takes a second factor, and a claim on it can be resumed or abandoned.
type Real interface {
	Target
	// Inspect tries what Check does, and all else that a proof will need. It changes nothing at the target.
	Inspect(ctx context.Context, known KnownSecrets) []Precondition
	// Reachable returns an error if this process cannot get to the target or to its store.
	Reachable(ctx context.Context) error
	// Preview says in sentences what the effect would disturb.
	Preview(ctx context.Context) []string
	// Current returns the secret that the application is using.
	Current(ctx context.Context) (secret.Value, error)
	// Recheck tries the stored secret, adds it to known if it works, and reports on the rotator's own access.
	Recheck(ctx context.Context, known KnownSecrets) []Warning
	// RenewAccess renews the credential with which the store is reached. It does no I/O until that is due.
	RenewAccess(ctx context.Context) []Warning
	// Revived returns where the secret that a claim replaced is accepted again.
	Revived(ctx context.Context, p Progress) (routes []string, err error)
	// SweepAgain ends the sessions that began to sign in before a completed claim replaced the
	// secret, and finished after it had ended the others. It calls found before it ends any.
	SweepAgain(ctx context.Context, p Progress, found func(route string, sessions []string) error) error
}

// ErrSecretChanged is the error of [Real.SweepAgain] when the claim's new secret no longer signs in.
var ErrSecretChanged = errors.New("neither the new secret nor the stored one signs in any more, so someone has changed it")

// A Warning is the answer to one question about whether the next rotation will go well. A question
// that could not be answered, as when the target is down, gives no Warning.
type Warning struct {
	Subject string // what was asked about; a later Warning on the same subject replaces this one
	Message string // what is wrong and what to do, or "" if all is well
}

// StoredSecretSubject is the subject of a [Warning] about the value in the store, which a rotation makes obsolete.
const StoredSecretSubject = "stored secret"

// ExpiryNotice is how long before a credential of the rotator's own expires the Owner is told.
const ExpiryNotice = 7 * 24 * time.Hour

// A Precondition is one thing that must hold before an effect. If it does not, Detail gives the remedy.
type Precondition struct {
	Name   string `json:"name"`
	OK     bool   `json:"ok"`
	Detail string `json:"detail"`
	// Advisory means that a failure does not stop a rotation from starting. An intruder may be
	// the cause of it, or the rotation is still worth making though it could not be proven.
	Advisory bool `json:"advisory,omitzero"`
}

// Holds makes a precondition of an error.
func Holds(name string, err error) Precondition {
	if err != nil {
		return Precondition{Name: name, Detail: OneLine(err)}
	}
	return Precondition{Name: name, OK: true}
}

// OneLine returns the text of an error without the line breaks that joined errors have.
func OneLine(err error) string { return strings.Join(strings.Fields(err.Error()), " ") }

// Advise makes an advisory precondition of an error.
func Advise(name string, err error) Precondition {
	p := Holds(name, err)
	p.Advisory = true
	return p
}

// A Counted target knows its own generation.
type Counted interface {
	Generation(ctx context.Context) (int64, error)
}
