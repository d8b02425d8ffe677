package approval

import (
	"github.com/dungeonq/dungeonq/internal/audit/journal"
	"github.com/dungeonq/dungeonq/internal/audit/record"
	"github.com/dungeonq/dungeonq/internal/base/database"
)

// A RefusalCount says how often one caller's actions on a request were refused for one reason.
type RefusalCount struct {
	By, Code string
	Times    int
}

// countRefusal counts a refused action on the request. The journal is permanent, and an assistant may try the
// same thing in a loop, so only the first refusal of a kind is journaled, then the tenth, the hundredth and so on.
func (r *request) countRefusal(tx *database.Tx, caller, code string) {
	count := incrementRefusals(tx, r.ID, caller, code)
	if !isPowerOfTen(count) {
		return
	}
	details := r.eventDetails(caller, code)
	if count > 1 {
		details.Count = count
	}
	journal.Append(tx, journal.Fact{Kind: record.MoveRefused, Subject: r.ID, Incident: r.IncidentID, Details: details})
}

func isPowerOfTen(n int) bool {
	for n >= 10 && n%10 == 0 {
		n /= 10
	}
	return n == 1
}
