package incident

import (
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/dungeonq/dungeonq/internal/alert"
	"github.com/dungeonq/dungeonq/internal/journal"
	"github.com/dungeonq/dungeonq/internal/record"
	"github.com/dungeonq/dungeonq/internal/secret"
	"github.com/dungeonq/dungeonq/internal/store"
)

// A Book opens incidents and records calls.
type Book struct {
	Policy
	Outbox *alert.Outbox
	// Propose asks for a response on each target, and returns those that are no longer
	// configured. It is all that a contact can make governance do.
	Propose func(tx *store.Tx, incident string, targets []string) (gone []string)
}

// Policy is how much is stored, and how often the Owner is reminded.
type Policy struct {
	RemindEvery             time.Duration
	CallsPerIncident, Calls int64
}

// Defaults is the policy unless the operator sets another.
var Defaults = Policy{RemindEvery: 15 * time.Minute, CallsPerIncident: 1_000_000, Calls: 20_000_000}

// Labels say where a decoy was planted.
type Labels struct {
	Host   string `json:"host,omitzero"`
	Person string `json:"person,omitzero"`
	Path   string `json:"path,omitzero"`
}

// planted is what an alert says of a decoy.
type planted struct {
	name   string
	labels Labels
	guards []string
}

func plantedAs(tx *store.Tx, decoyID string) planted {
	d, err := store.One(tx, func(d *planted) []any { return []any{&d.name, store.JSON(&d.labels), store.JSON(&d.guards)} },
		`SELECT name, labels, guards FROM decoy WHERE id = $1`, decoyID)
	tx.Fail(err)
	return d
}

// facts lists where the decoy is and then more, leaving out what is empty.
func (d planted) facts(more ...alert.Fact) []alert.Fact {
	where := []alert.Fact{ours("Decoy", d.name), ours("Host", d.labels.Host), ours("Person", d.labels.Person), ours("Path", d.labels.Path)}
	return slices.DeleteFunc(append(where, more...), func(f alert.Fact) bool { return f.Value == "" })
}

func ours(label string, value any) alert.Fact {
	return alert.Fact{Label: label, Value: fmt.Sprint(value)}
}

func actors(label, value string) alert.Fact {
	return alert.Fact{Label: label, Value: value, Untrusted: true}
}

// A Contact is the first use of a decoy.
type Contact struct {
	WorldID, EventDigest string
	Call                 Call
}

// Open gives a post that has none an incident, with its alert and its requests,
// all in tx. It opens none for a source that is muted.
func (b *Book) Open(tx *store.Tx, p *Post, c Contact) {
	if muted(tx, p.decoy, c.Call.Source) {
		return
	}
	id, d := secret.ID("incident"), plantedAs(tx, p.decoy)
	sequence := journal.Append(tx, journal.Fact{
		Kind: record.DecoyContact, Subject: id, Incident: id,
		Details: record.ContactDetails{
			Decoy: d.name, Source: c.Call.Source, WorldID: c.WorldID, EventDigest: c.EventDigest, Revision: p.Revision,
			ActorClassification: Undetermined, // we do not claim to tell a person from a model
		},
	})
	tx.Exec(`INSERT INTO incident (id, sequence, decoy, opened_at, last_at, last_source, told_at, due_at)
		VALUES ($1, $2, $3, $4, $4, $5, $4, $6)`,
		id, sequence, p.decoy, tx.Millis(), c.Call.Source, tx.Now.Add(b.RemindEvery).UnixMilli())
	tx.Exec(`INSERT INTO source VALUES ($1, $2, $3)`, id, c.Call.Source, tx.Millis())
	tx.Swap(`UPDATE decoy SET incident = $1 WHERE id = $2 AND incident = ''`, id, p.decoy)
	p.Incident, p.lastSource = id, c.Call.Source
	gone := b.Propose(tx, id, d.guards)
	b.Outbox.Raise(tx, alert.Message{
		Topic: alert.Contact, EventID: sequence, Incident: id, Title: "Decoy " + d.name + " was used",
		Facts: d.facts(ours("Source", c.Call.Source), actors("Client", c.Call.Client), actors("Tool", c.Call.Tool),
			ours("Guards", strings.Join(d.guards, ", ")), ours("No longer configured", strings.Join(gone, ", "))),
	})
	// A stalled log must not stall the writer.
	tx.AfterCommit(func() { go slog.Info("incident opened", "incident", id, "decoy", d.name, "source", c.Call.Source) })
}

// Connected alerts of a mere connection, if the decoy asks for that, and no more often than a reminder.
func (b *Book) Connected(tx *store.Tx, p *Post, c Call) {
	if !p.alertsOnConnect || p.Incident != "" || muted(tx, p.decoy, c.Source) ||
		tx.Exec(`UPDATE decoy SET told_at = $1 WHERE id = $2 AND abs(told_at - $1) >= $3`,
			tx.Millis(), p.decoy, b.RemindEvery.Milliseconds()) == 0 {
		return
	}
	d := plantedAs(tx, p.decoy)
	b.Outbox.Tell(tx, journal.Fact{Kind: "DECOY_CONNECTED", Subject: d.name}, alert.Message{
		Topic: alert.Connection, Title: "Something connected to decoy " + d.name, Path: "/decoys/" + p.decoy,
		Facts: d.facts(ours("Source", c.Source), actors("Client", c.Client), actors("Request", c.Tool)),
	})
}
