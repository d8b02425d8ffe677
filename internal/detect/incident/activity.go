package incident

import (
	"fmt"
	"time"

	"github.com/dungeonq/dungeonq/internal/base/database"
	"github.com/dungeonq/dungeonq/internal/detect/decoy"
)

// maxSources is how many addresses are remembered for one incident.
const maxSources = 10_000

// activity is the part of an incident that its calls change, as one transaction sees it.
type activity struct {
	counts     decoy.Counts
	lastSource string
}

type activityKey string

// NoteCall notes the time and the source of a call in a decoy's open incident, and returns the counts
// to add it to. They are saved at the commit. A source that is new to the incident makes an alert due.
func NoteCall(tx *database.Tx, state *decoy.State, source string) *decoy.Counts {
	id := state.Incident
	a := database.Local(tx, activityKey(id), func(a *activity) {
		var err error
		*a, err = database.One(tx, func(a *activity) []any { return []any{&a.counts.Calls, &a.counts.Dropped, &a.lastSource} },
			`SELECT calls, dropped, last_source FROM incident WHERE id = $1`, id)
		if err != nil {
			tx.Fail(fmt.Errorf("read %s: %w", id, err))
		}
		tx.BeforeCommit(func() {
			tx.ExecOne(`UPDATE incident SET calls = $1, dropped = $2, last_at = $3, last_source = $4 WHERE id = $5`,
				a.counts.Calls, a.counts.Dropped, tx.Millis(), a.lastSource, id)
		})
	})
	// A muted source is not remembered, so that it is still new when its mute ends.
	if source != a.lastSource && !isMuted(tx, state.ID, source) {
		a.lastSource = source
		addSource(tx, id, source)
	}
	return &a.counts
}

func addSource(tx *database.Tx, id, source string) {
	added := tx.Exec(`INSERT INTO source (incident, address, first_at)
		SELECT id, $2, CAST($3 AS BIGINT) FROM incident WHERE id = $1 AND sources < $4 ON CONFLICT DO NOTHING`,
		id, source, tx.Millis(), maxSources)
	if added == 0 {
		return
	}
	s, err := database.One(tx, (*schedule).columns, selectSchedule+`WHERE id = $1`, id)
	tx.Fail(err)
	lastAlert := min(s.alertedAt, tx.Millis()) // It seems to lie in the future if the clock has been put back.
	due := time.UnixMilli(lastAlert).Add(pauseAfter(s.updates))
	tx.ExecOne(`UPDATE incident SET sources = sources + 1, news = $1, due_at = $2 WHERE id = $3`, newSource, due.UnixMilli(), id)
}

// Sources returns the addresses that an incident's calls came from, newest first.
func Sources(r database.Reader, id string, limit int) ([]string, error) {
	return database.All(r, database.Column[string],
		`SELECT address FROM source WHERE incident = $1 ORDER BY first_at DESC, address LIMIT $2`, id, limit)
}
