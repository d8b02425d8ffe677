// Package alert tells the Owner. An alert is written to the outbox in the
// transaction of what it reports, and delivered afterwards, at least once.
package alert

// A Topic is what an alert is about.
type Topic string

// The topics.
const (
	Contact    Topic = "CONTACT"
	Update     Topic = "UPDATE" // of an incident: a new source, or a reminder
	Connection Topic = "CONNECTION"
	Quota      Topic = "QUOTA"
	Unapplied  Topic = "UNAPPLIED"
	Result     Topic = "RESULT"
	Security   Topic = "SECURITY"
	Heartbeat  Topic = "HEARTBEAT"
	Test       Topic = "TEST"
)

// A Message is one alert, the same on every channel and every retry.
type Message struct {
	ID       string `json:"id"`
	Topic    Topic  `json:"topic"`
	At       int64  `json:"at"`
	EventID  int64  `json:"eventId"` // the journal event that it tells of
	Incident string `json:"incidentId"`
	Title    string `json:"title"`
	Facts    []Fact `json:"facts"`
	Link     string `json:"link"` // to the desk. Opening it uses nothing up
	Path     string `json:"-"`    // of the link, if not the incident's page
}

// A Fact is one labelled line of a message.
type Fact struct {
	Label     string `json:"label"`
	Value     string `json:"value"`
	Untrusted bool   `json:"untrusted,omitzero"` // an Actor wrote the value
}
