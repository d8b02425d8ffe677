package approval

import (
	"github.com/dungeonq/dungeonq/internal/audit/record"
	"github.com/dungeonq/dungeonq/internal/base/database"
)

// EndRequestsAfterRestore ends every request that was open when the restored backup was taken.
//
// The database has gone back in time, but the targets have not. A request that the backup shows as
// approved may since have been denied or carried out, so it is fenced. A claim may have been finished,
// and followed by further rotations. Resuming it could put an outdated secret back, so it is abandoned.
// The stored generations may be behind too, so no target can be claimed until [Service.SyncGenerations] has read it.
func (s *Service) EndRequestsAfterRestore(tx *database.Tx) {
	for _, r := range unclaimedRequests(tx) {
		r.transition(tx, record.RotationFenced, record.Fenced, "", "The installation was restored from a backup.")
	}
	for _, r := range openClaims(tx) {
		s.abandon(tx, &r, "host", "The installation was restored from a backup that was taken before this request had finished.")
	}
	markAllTargetsForResync(tx)
}
