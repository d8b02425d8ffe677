package install

import (
	"errors"
	"fmt"
	"strings"

	"github.com/dungeonq/dungeonq/internal/base/database"
	"github.com/dungeonq/dungeonq/internal/base/text"
	"github.com/dungeonq/dungeonq/internal/desk/auth"
	"github.com/dungeonq/dungeonq/internal/detect/incident"
	"github.com/dungeonq/dungeonq/internal/install/carryover"
	"github.com/dungeonq/dungeonq/internal/respond/approval"
)

// A RestoreReport says what a restore did about the changes that were made after its backup.
type RestoreReport struct {
	// Replaced is the file that holds the database as it was before, if there was one.
	Replaced string `json:"replaced,omitzero"`
	// Unreadable is why all or part of the replaced database could not be read.
	Unreadable  string             `json:"unreadable,omitzero"`
	CarriedOver []carryover.Change `json:"carriedOver"`
	LeftOut     []carryover.Change `json:"leftOut"`
	// Warnings say what else the replaced database held that needs a person, and is now gone.
	Warnings []string `json:"warnings"`
	// Members is everyone who can sign in now.
	Members []RestoredMember `json:"members"`
}

// A RestoredMember is someone who can sign in after a restore.
type RestoredMember struct {
	Name string    `json:"username"`
	Role auth.Role `json:"role"`
}

func (m RestoredMember) String() string { return fmt.Sprintf("%s (%s)", m.Name, m.Role) }

// noteLosses warns of the open incidents and unconfirmed rotations that the restore discards.
// The replaced database may be damaged, so whatever cannot be read from it is skipped.
func (r *RestoreReport) noteLosses(restored *database.Tx, replaced database.Reader, rolledBack bool) {
	if rolledBack {
		r.Warnings = append(r.Warnings, "The replaced database is older than the last checkpoint that was signed here, so someone may "+
			"have rolled it back. Nothing that gives access was carried over, and later removals may be missing: review the members.")
	}
	open, _ := incident.ListOpen(replaced)
	for _, i := range open {
		if _, err := incident.Get(restored, i.ID); errors.Is(err, incident.ErrUnknown) {
			r.Warnings = append(r.Warnings, fmt.Sprintf("Decoy %s was used after the backup, and that open incident is gone. "+
				"Rotate what it guards, if that is still needed.", text.Clip(i.Decoy, 100)))
		}
	}
	targets, _ := approval.Targets(replaced)
	for _, t := range targets {
		if t.Unsettled {
			r.Warnings = append(r.Warnings, fmt.Sprintf("A rotation of %s was not proven, and can no longer be finished. Rotate it again.",
				text.Clip(t.Name, 100)))
		}
	}
}

// complete adds the members, and the reason if the replaced database was unreadable.
func (r *RestoreReport) complete(restored database.Reader, unreadable error) error {
	if unreadable != nil {
		r.Unreadable = text.Clip(strings.ReplaceAll(unreadable.Error(), "\n", "; "), 400)
	}
	members, err := auth.Members(restored)
	if err != nil {
		return fmt.Errorf("list the members: %w", err)
	}
	for _, m := range members {
		r.Members = append(r.Members, RestoredMember{Name: m.Name, Role: m.Role})
	}
	return nil
}
