package govern

import (
	"github.com/dungeonq/dungeonq/internal/journal"
	"github.com/dungeonq/dungeonq/internal/record"
	"github.com/dungeonq/dungeonq/internal/store"
)

// countRefusal counts a refused move on the request. The journal is permanent, and an assistant may
// try the same move in a loop, so only the first refusal of a kind is journaled, then the tenth, the
// hundredth and so on.
func (r *request) countRefusal(tx *store.Tx, by, code string) {
	tx.Exec(`INSERT INTO refusal (request, caller, code, times) VALUES ($1, $2, $3, 1)
		ON CONFLICT (request, caller, code) DO UPDATE SET times = refusal.times + 1`, r.ID, by, code)
	count, err := store.Value[int](tx, `SELECT times FROM refusal WHERE request = $1 AND caller = $2 AND code = $3`, r.ID, by, code)
	tx.Fail(err)
	if !isPowerOfTen(count) {
		return
	}
	details := r.details(by, code)
	if count > 1 {
		details.Count = count
	}
	journal.Append(tx, journal.Fact{Kind: record.MoveRefused, Subject: r.ID, Incident: r.IncidentID, Details: details})
}

// A RefusalCount says how often one caller's moves on a request were refused for one reason.
type RefusalCount struct {
	By, Code string
	Times    int
}

// Refusals returns the counts of a request's refused moves.
func Refusals(r store.Reader, id string) ([]RefusalCount, error) {
	return store.All(r, func(c *RefusalCount) []any { return []any{&c.By, &c.Code, &c.Times} },
		`SELECT caller, code, times FROM refusal WHERE request = $1 ORDER BY caller, code`, id)
}

func isPowerOfTen(n int) bool {
	for n >= 10 && n%10 == 0 {
		n /= 10
	}
	return n == 1
}
