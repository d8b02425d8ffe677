package incident

import (
	"cmp"
	"fmt"
	"strconv"

	"github.com/dungeonq/dungeonq/internal/alert"
	"github.com/dungeonq/dungeonq/internal/canon"
	"github.com/dungeonq/dungeonq/internal/journal"
	"github.com/dungeonq/dungeonq/internal/store"
)

// reserved calls of each incident are stored even in a full store, so that filling it hides no later contact.
const reserved = 20

// ViaTest marks the operator's own trial of a decoy.
const ViaTest = "test"

type storedKey struct{}

// Record counts c, under its incident or else under the decoy, and stores it unless a quota is spent.
func (b *Book) Record(tx *store.Tx, p *Post, c Call) {
	l := &p.outside
	if c.Incident != "" {
		l = &p.inside
		if c.Source != p.lastSource {
			b.from(tx, p, c.Source)
		}
	}
	l.visited = l.visited || c.Via != ViaTest
	if !l.changed {
		l.changed = true
		tx.BeforeCommit(func() { p.save(tx, l) })
	}
	total := storedIn(tx)
	stored := l.calls - l.dropped
	l.calls++
	full := stored >= b.CallsPerIncident || *total >= b.Calls && (stored >= reserved || c.Incident == "")
	if full && c.Via != ViaTest {
		l.dropped++
		if l.dropped == 1 {
			b.spent(tx, p, c.Incident, stored)
		}
		return
	}
	*total++
	c.At = tx.Millis()
	journal.Log(tx, journal.Entry{
		Stream: journal.Calls, Scope: cmp.Or(c.Incident, p.decoy), Body: string(canon.JSON(&c.Call)), Private: c.salt + c.Arguments,
	})
}

func storedIn(tx *store.Tx) *int64 {
	return store.Local(tx, storedKey{}, func(total *int64) {
		var err error
		*total, err = Stored(tx)
		tx.Fail(err)
		tx.BeforeCommit(func() { store.Set(tx, "stored calls", fmt.Sprint(*total)) })
	})
}

// Stored returns how many calls the store holds.
func Stored(r store.Reader) (int64, error) {
	text, err := store.Setting(r, "stored calls")
	n, _ := strconv.ParseInt(text, 10, 64) // there may have been none
	return n, err
}

func (b *Book) spent(tx *store.Tx, p *Post, incident string, stored int64) {
	d, quota := plantedAs(tx, p.decoy), "limits.calls"
	if stored >= b.CallsPerIncident {
		quota = "limits.callsPerIncident"
	}
	b.Outbox.Tell(tx, journal.Fact{Kind: "QUOTA_REACHED", Subject: d.name, Incident: incident}, alert.Message{
		Topic: alert.Quota, Title: "Calls to decoy " + d.name + " are now counted but not stored",
		Facts: d.facts(ours("Quota", quota), ours("Stored", stored)),
	})
}
