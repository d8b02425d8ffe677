package incident

import (
	"github.com/dungeonq/dungeonq/internal/store"
)

// A Post is a decoy and its open incident, as one transaction sees them.
type Post struct {
	Revoked  bool
	Revision int
	Head     string // the digest of its world's last event
	Incident string

	decoy           string
	alertsOnConnect bool
	inside, outside ledger // of its incident's calls, and of the rest
	lastSource      string
}

type postKey string

// At reads a decoy's post once for each transaction.
func At(tx *store.Tx, decoyID string) *Post {
	return store.Local(tx, postKey(decoyID), func(p *Post) {
		var err error
		*p, err = store.One(tx, func(p *Post) []any {
			return []any{
				&p.Revoked, &p.Revision, &p.Head, &p.Incident, &p.alertsOnConnect, &p.outside.calls, &p.outside.dropped,
				&p.inside.calls, &p.inside.dropped, &p.lastSource,
			}
		}, `SELECT revoked_at <> 0, revision, head, decoy.incident, on_connect <> 0, decoy.calls, decoy.dropped,
			coalesce(incident.calls, 0), coalesce(incident.dropped, 0), coalesce(last_source, '')
			FROM decoy LEFT JOIN incident ON incident.id = decoy.incident WHERE decoy.id = $1`, decoyID)
		p.decoy = decoyID
		tx.Fail(err)
	})
}

// A ledger counts one scope's calls, and how many of those were not stored.
type ledger struct {
	calls, dropped int64
	changed        bool
	visited        bool // by something other than a test
}

func (p *Post) save(tx *store.Tx, l *ledger) {
	if l == &p.inside {
		tx.Swap(`UPDATE incident SET calls = $1, dropped = $2, last_at = $3, last_source = $4 WHERE id = $5`,
			l.calls, l.dropped, tx.Millis(), p.lastSource, p.Incident)
	} else {
		tx.Swap(`UPDATE decoy SET calls = $1, dropped = $2, last_at = CASE WHEN $5 THEN $3 ELSE last_at END WHERE id = $4`,
			l.calls, l.dropped, tx.Millis(), p.decoy, l.visited)
	}
}
