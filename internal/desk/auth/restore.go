package auth

import "github.com/dungeonq/dungeonq/internal/base/database"

// ResetAfterRestore ends everything in a restored database that may have been used up or revoked since
// the backup was taken: sessions, tokens, invitations, proposed changes of Owners, recovery codes, and
// every authenticator code up to the present one.
func ResetAfterRestore(tx *database.Tx) {
	deleteAllSessions(tx)
	deleteAllTokens(tx)
	deleteAllInvitations(tx)
	deleteAllProposals(tx)
	deleteAllRecoveryCodes(tx)
	expireAllTOTP(tx, totpStepAt(tx.Now))
}
