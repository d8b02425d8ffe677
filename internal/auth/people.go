package auth

import (
	"cmp"
	"context"
	"slices"

	"github.com/go-webauthn/webauthn/webauthn"

	"github.com/dungeonq/dungeonq/internal/journal"
	"github.com/dungeonq/dungeonq/internal/keys"
	"github.com/dungeonq/dungeonq/internal/record"
	"github.com/dungeonq/dungeonq/internal/store"
)

// People signs members in and looks after their accounts.
type People struct {
	// Changed, if set, is told of each change to how someone can get in, with its journal event.
	Changed func(tx *store.Tx, sequence int64, kind, who, by string)
	// Distrusted, if set, runs when a member's earlier approvals must stop counting.
	Distrusted func(tx *store.Tx, memberID string)

	relying     *webauthn.WebAuthn // nil where passkeys cannot work
	passkeysOff string             // why they cannot
	db          *store.DB
	ring        *keys.Ring
	// Strangers queue for the password hash apart from those already known,
	// so no flood of guesses delays the Owner.
	known, strangers *lane
	passkeyFailures  *lane // strangers' failed passkeys, waiting to be journaled
}

// NewPeople returns the members in db.
func NewPeople(db *store.DB, ring *keys.Ring) *People {
	return &People{db: db, ring: ring, known: newLane(), strangers: newLane(), passkeyFailures: newLane()}
}

// A change is the details of an event about an account.
type change struct {
	By   string `json:"by"`
	Role Role   `json:"role,omitzero"`
}

// changed records a change to how someone can get in.
func (p *People) changed(tx *store.Tx, kind, who string, c change) {
	if sequence := journal.Append(tx, journal.Fact{Kind: kind, Subject: who, Details: c}); p.Changed != nil {
		p.Changed(tx, sequence, kind, who, c.By)
	}
}

var errFactor = record.Refuse(record.Forbidden, "SECOND_FACTOR_REQUIRED",
	"Another Owner has a second factor, so this takes one. Set yours up on your account page.")

// administer runs fn once an Owner has proved themselves again.
func (p *People) administer(ctx context.Context, s Session, proof Proof, fn func(*store.Tx) error) error {
	return p.prove(ctx, s, proof, "", func(tx *store.Tx, method string) error {
		if _, err := s.Authorize(tx, Decide); err != nil {
			return err
		}
		all, err := Members(tx)
		if err != nil ||
			method == PasswordAlone && slices.ContainsFunc(all, func(m Member) bool { return m.Role == Owner && m.HasFactor() }) {
			return cmp.Or(err, error(errFactor))
		}
		return fn(tx)
	})
}
