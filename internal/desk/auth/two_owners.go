package auth

import (
	"time"

	"github.com/dungeonq/dungeonq/internal/base/database"
	"github.com/dungeonq/dungeonq/internal/base/refusal"
)

// ErrSecondOwner means that a change of Owners was recorded as a proposal, and waits for another Owner to make it too.
var ErrSecondOwner = refusal.New(refusal.Conflict, "SECOND_OWNER_REQUIRED",
	"A target needs two approvals, so two Owners must agree to any change of Owners. "+
		"Your change has been recorded. It takes effect if a different Owner makes the same change within 48 hours.")

// proposalLife is how long a proposed change of Owners waits for a second Owner.
const proposalLife = 48 * time.Hour

// needsTwoOwners reports whether a change of Owners needs the agreement of two of them.
//
// If a target needs two approvals, one Owner must not be able to supply both, by creating a second
// Owner's account or by replacing the other Owner with one. The rule applies only once there are two
// Owners, because the first has to be able to add the second.
func (s *Service) needsTwoOwners(tx *database.Tx) bool {
	needsTwoApprovals, err := s.collaborators.NeedsTwoApprovals(tx)
	tx.Fail(err)
	return needsTwoApprovals && countOwners(tx) > 1
}

// requireSecondOwner returns nil if another Owner has already proposed to give the member this role.
// Otherwise it records the proposal, in place of any other about that member, and returns an error
// that commits the transaction and gives the caller [ErrSecondOwner].
func (s *Service) requireSecondOwner(tx *database.Tx, by, member Member, role Role) error {
	confirmed := isProposedByOther(tx, by.ID, member.ID, role)
	deleteProposalAbout(tx, member.ID)
	if confirmed {
		return nil
	}
	insertProposal(tx, by.ID, member.ID, role)
	s.recordChange(tx, ownerChangeProposed, member.Name, changeDetails{By: by.Name, Role: role})
	return database.CommitAndReturn(ErrSecondOwner)
}

// Proposals are stored in the table motion.

func isProposedByOther(tx *database.Tx, ownerID, memberID string, role Role) bool {
	proposed, err := database.Value[bool](tx, `SELECT EXISTS (SELECT 1 FROM motion JOIN member ON member.id = motion.moved_by
		WHERE motion.member = $1 AND motion.role = $2 AND moved_by <> $3 AND member.role = 'owner' AND moved_at > $4)`,
		memberID, string(role), ownerID, tx.Now.Add(-proposalLife).UnixMilli())
	tx.Fail(err)
	return proposed
}

func insertProposal(tx *database.Tx, ownerID, memberID string, role Role) {
	tx.Exec(`INSERT INTO motion (member, role, moved_by, moved_at) VALUES ($1, $2, $3, $4)`, memberID, string(role), ownerID, tx.Millis())
}

func deleteProposalAbout(tx *database.Tx, memberID string) {
	tx.Exec(`DELETE FROM motion WHERE member = $1`, memberID)
}

func deleteProposalsBy(tx *database.Tx, ownerID string) {
	tx.Exec(`DELETE FROM motion WHERE moved_by = $1`, ownerID)
}

func deleteAllProposals(tx *database.Tx) {
	tx.Exec(`DELETE FROM motion`)
}
