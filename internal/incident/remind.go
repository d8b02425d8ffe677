package incident

import (
	"context"
	"strings"
	"time"

	"github.com/dungeonq/dungeonq/internal/alert"
	"github.com/dungeonq/dungeonq/internal/journal"
	"github.com/dungeonq/dungeonq/internal/store"
)

const (
	maxSources = 10_000          // remembered for one incident
	settled    = 5 * time.Second // without a call, after which a flood is taken to be over
)

// What the Owner has yet to be told of an incident.
const (
	nothingNew = iota
	lastCount  // a flood was reported while it ran, so its final count is owed
	newSource
)

// pause is how long news waits after the last alert. The first new source is
// told at once, and a flood's alerts come further and further apart.
func pause(updates int) time.Duration {
	seconds := []time.Duration{0, 10, 25, 35, 60, 120, 300}
	return seconds[min(updates, len(seconds)-1)] * time.Second
}

type telling struct {
	id, decoy                               string
	acknowledged                            bool
	calls, toldCalls, toldAt, dueAt, lastAt int64
	sources, updates, news                  int
}

const selectTelling = `SELECT id, decoy, acknowledged_by <> '', calls, told_calls, told_at, due_at, last_at, sources, updates, news
	FROM incident `

func (t *telling) columns() []any {
	return []any{&t.id, &t.decoy, &t.acknowledged, &t.calls, &t.toldCalls, &t.toldAt, &t.dueAt, &t.lastAt, &t.sources, &t.updates, &t.news}
}

// from notes a call's source, and if it is a new one makes an alert due.
func (*Book) from(tx *store.Tx, p *Post, source string) {
	if muted(tx, p.decoy, source) { // and so still new when its mute ends
		return
	}
	p.lastSource = source
	if tx.Exec(`INSERT INTO source SELECT id, $2, CAST($3 AS BIGINT) FROM incident WHERE id = $1 AND sources < $4 ON CONFLICT DO NOTHING`,
		p.Incident, source, tx.Millis(), maxSources) == 0 {
		return
	}
	t, err := store.One(tx, (*telling).columns, selectTelling+`WHERE id = $1`, p.Incident)
	tx.Fail(err)
	tx.Swap(`UPDATE incident SET sources = sources + 1, news = $1, due_at = $2 WHERE id = $3`,
		newSource, time.UnixMilli(t.toldAt).Add(pause(t.updates)).UnixMilli(), t.id)
}

// Remind raises the alerts that are due: for new sources, and for incidents that nobody has acknowledged.
func (b *Book) Remind(ctx context.Context, db *store.DB) error {
	const due = selectTelling + `WHERE closed_at = 0 AND due_at BETWEEN 1 AND $1 UNION ALL ` +
		selectTelling + `WHERE closed_at = 0 AND due_at > $2 LIMIT 100`
	horizon := max(b.RemindEvery, time.Hour) * 2 // anything later was set before the clock went back
	if some, err := store.All(db.Read(ctx), (*telling).columns, due,
		db.Now().UnixMilli(), db.Now().Add(horizon).UnixMilli()); len(some) == 0 {
		return err
	}
	return db.Update(ctx, func(tx *store.Tx) error {
		all, err := store.All(tx, (*telling).columns, due, tx.Millis(), tx.Now.Add(horizon).UnixMilli())
		for _, t := range all {
			b.remind(tx, t)
		}
		return err
	})
}

func (b *Book) remind(tx *store.Tx, t telling) {
	title, running := "", tx.Now.Sub(time.UnixMilli(t.lastAt)).Abs() < settled
	switch {
	case t.news == newSource:
		title, t.updates = "was used from a new source", t.updates+1
	case t.news == lastCount && t.calls > t.toldCalls && !running:
		title, t.updates = "has gone quiet", t.updates+1
	case !t.acknowledged && tx.Now.Sub(time.UnixMilli(t.toldAt)).Abs() >= b.RemindEvery:
		title = "was used, and nobody has acknowledged it"
	}
	if title != "" {
		t.toldAt, t.toldCalls = tx.Millis(), t.calls
		b.update(tx, t, title)
	}
	t.dueAt = 0
	if t.news == newSource || t.news == lastCount && running {
		t.news, t.dueAt = lastCount, tx.Now.Add(pause(1)).UnixMilli()
	} else if t.news = nothingNew; !t.acknowledged {
		t.dueAt = time.UnixMilli(min(t.toldAt, tx.Millis())).Add(b.RemindEvery).UnixMilli()
	}
	tx.Swap(`UPDATE incident SET told_at = $1, told_calls = $2, updates = $3, news = $4, due_at = $5 WHERE id = $6`,
		t.toldAt, t.toldCalls, t.updates, t.news, t.dueAt, t.id)
}

func (b *Book) update(tx *store.Tx, t telling, title string) {
	sources, err := Sources(tx, t.id, 5)
	tx.Fail(err)
	calls, err := Calls(tx, t.id, store.Page{Limit: 1})
	tx.Fail(err)
	var last Call
	if len(calls) > 0 {
		last = calls[0]
	}
	d := plantedAs(tx, t.decoy)
	b.Outbox.Tell(tx, journal.Fact{Kind: "OWNER_REMINDED", Subject: t.id, Incident: t.id}, alert.Message{
		Topic: alert.Update, Title: "Decoy " + d.name + " " + title,
		Facts: d.facts(ours("Calls", t.calls), ours("Sources", t.sources), ours("Newest sources", strings.Join(sources, ", ")),
			actors("Last tool", last.Tool)),
	})
}

// Sources returns the addresses that an incident's calls came from, newest first.
func Sources(r store.Reader, id string, limit int) ([]string, error) {
	return store.All(r, store.Column[string],
		`SELECT address FROM source WHERE incident = $1 ORDER BY first_at DESC, address LIMIT $2`, id, limit)
}
