// Package auth knows the people: who they are, what they may do, and whether
// they have just proved it. Authority is a value that only this package can
// make, and it is checked against the database where it is used.
package auth

import (
	"context"
	"slices"

	"github.com/dungeonq/dungeonq/internal/record"
	"github.com/dungeonq/dungeonq/internal/store"
)

// Refusals of a caller.
var (
	ErrSignIn = record.Refuse(record.Unauthenticated, "SIGN_IN_REQUIRED",
		"Sign in first. A session ends after 30 idle minutes, or 12 hours.")
	ErrFailed = record.Refuse(record.Unauthenticated, "AUTH_FAILED",
		"The password or one-time code is not right. Each code works once: wait for the next one if you have just used it.")
	ErrRole = record.Refuse(record.Forbidden, "ROLE_FORBIDDEN", "Your role may not do this. Ask an Owner.")
)

// A Role is what a member is trusted with.
type Role string

// The roles.
const (
	Owner    Role = "owner"
	Operator Role = "operator"
	Auditor  Role = "auditor"
)

// A Right is one kind of thing that a caller may do.
type Right int

// The rights.
const (
	Read    Right = iota + 1
	Ask           // propose, refresh and reconcile requests
	Triage        // deny requests; plant decoys; acknowledge and close incidents
	Apply         // carry out what was approved
	Decide        // approve; manage members
	Witness       // follow the log, as an Observer
)

var rights = map[Role][]Right{
	Owner:    {Read, Ask, Triage, Apply, Decide},
	Operator: {Read, Ask, Triage},
	Auditor:  {Read},
}

// May reports whether the role holds a right.
func (r Role) May(right Right) bool { return slices.Contains(rights[r], right) }

// A Caller is someone who was authenticated.
type Caller interface {
	// Authorize returns the caller's name if, as r sees things, it holds the right.
	Authorize(r store.Reader, right Right) (string, error)
}

// Host is someone who can read the data directory. They are an operator, and never approve.
type Host struct{}

// Authorize implements [Caller].
func (Host) Authorize(_ store.Reader, right Right) (string, error) {
	if !Operator.May(right) {
		return "", ErrRole
	}
	return "host", nil
}

// As runs fn in a transaction in which the caller holds the right. The right is
// checked in that transaction, so nothing is written for a caller whose session,
// role or token was taken away while the request was on its way.
//
// A program with a token can call as fast as it likes, and an assistant may have
// been misled by an Actor's text. An [Agent]'s transactions therefore wait in the
// low-priority queue, where they cannot delay a person's. While that queue is
// full they are refused with [store.ErrBusy].
func As(ctx context.Context, db *store.DB, by Caller, right Right, fn func(tx *store.Tx, name string) error) error {
	authorized := func(tx *store.Tx) error {
		name, err := by.Authorize(tx, right)
		if err != nil {
			return err
		}
		return fn(tx, name)
	}
	if _, isAgent := by.(Agent); isAgent {
		return db.Offer(authorized)
	}
	return db.Update(ctx, authorized)
}
