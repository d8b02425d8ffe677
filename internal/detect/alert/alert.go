// Package alert tells the Owner what has happened.
//
// An alert is written to the outbox in the same transaction as the event that it reports, so
// neither can exist without the other. It is delivered afterwards, at least once on each channel.
// The kinds of channel are in the folder channel.
package alert

// A Topic is what an alert is about.
type Topic string

// The topics.
const (
	Contact    Topic = "CONTACT"    // a decoy was used, and an incident has opened
	Update     Topic = "UPDATE"     // an open incident has a new source, or is due a reminder
	Connection Topic = "CONNECTION" // a client connected to a decoy, and has called nothing
	Quota      Topic = "QUOTA"      // a limit on stored calls was reached
	Unapplied  Topic = "UNAPPLIED"  // an approved request has not been carried out
	Result     Topic = "RESULT"     // what came of a request
	Security   Topic = "SECURITY"   // a change to a member, a restore, or a problem with a target's secret
	Heartbeat  Topic = "HEARTBEAT"  // the server is still running
	Test       Topic = "TEST"       // the operator is testing a channel
)

// A Message is one alert, the same on every channel and every retry.
type Message struct {
	ID       string `json:"id"`
	Topic    Topic  `json:"topic"`
	At       int64  `json:"at"`      // in milliseconds since 1970
	EventID  int64  `json:"eventId"` // the sequence number of the journal event that it reports
	Incident string `json:"incidentId"`
	Title    string `json:"title"`
	Facts    []Fact `json:"facts"`
	Link     string `json:"link"` // a page of the desk; opening it changes nothing
	Path     string `json:"-"`    // the page for Link, if it is not the incident's
}

// A Fact is one labelled line of a message.
type Fact struct {
	Label     string `json:"label"`
	Value     string `json:"value"`
	Untrusted bool   `json:"untrusted,omitzero"` // an Actor wrote the value
}
