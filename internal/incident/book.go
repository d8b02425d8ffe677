package incident

import (
	"github.com/dungeonq/dungeonq/internal/alert"
	"github.com/dungeonq/dungeonq/internal/journal"
	"github.com/dungeonq/dungeonq/internal/record"
	"github.com/dungeonq/dungeonq/internal/secret"
	"github.com/dungeonq/dungeonq/internal/store"
)

// A Book opens incidents.
type Book struct {
	Outbox *alert.Outbox
	// Propose asks for a response on each target. It is all that a contact can
	// make governance do.
	Propose func(tx *store.Tx, incident string, targets []string)
}

// A Contact is the first use of a decoy.
type Contact struct {
	DecoyID, Decoy       string
	Guards               []string
	WorldID, EventDigest string
	Call                 Call
}

// Open makes an incident, its alert and its requests, all in tx, and returns its id.
func (b *Book) Open(tx *store.Tx, c Contact) string {
	id := secret.ID("incident")
	sequence := journal.Append(tx, journal.Fact{
		Kind: record.DecoyContact, Subject: id, Incident: id,
		Details: record.ContactDetails{
			Decoy: c.Decoy, Source: c.Call.Source, WorldID: c.WorldID, EventDigest: c.EventDigest,
			ActorClassification: Undetermined, // we do not claim to tell a person from a model
		},
	})
	tx.Exec(`INSERT INTO incident (id, sequence, decoy, opened_at, last_at) VALUES ($1, $2, $3, $4, $4)`, id, sequence, c.DecoyID, tx.Millis())
	tx.Swap(`UPDATE decoy SET incident = $1 WHERE id = $2 AND incident = ''`, id, c.DecoyID)
	b.Outbox.Raise(tx, alert.Message{
		Topic: alert.Contact, EventID: sequence, Incident: id, Title: "Decoy " + c.Decoy + " was used",
		Facts: []alert.Fact{{Label: "Source", Value: c.Call.Source}, {Label: "Client", Value: c.Call.Client}, {Label: "Tool", Value: c.Call.Tool}},
	})
	b.Propose(tx, id, c.Guards)
	return id
}
