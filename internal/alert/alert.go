// Package alert tells the Owner. An alert is written to the outbox in the
// transaction of what it reports, and delivered afterwards, at least once.
package alert

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/dungeonq/dungeonq/internal/canon"
	"github.com/dungeonq/dungeonq/internal/secret"
	"github.com/dungeonq/dungeonq/internal/store"
)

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

// A Fact is one labelled line of a message. Its value may be an Actor's text.
type Fact struct {
	Label string `json:"label"`
	Value string `json:"value"`
}

// A State is how far an alert has got on one channel.
type State string

// The states. Pending is not delivered.
const (
	Pending   State = "PENDING"
	Delivered State = "DELIVERED"
	Accepted  State = "ACCEPTED" // taken by a service that may yet fail to post it
	Failed    State = "FAILED"
)

// A Delivery is one message on one channel.
type Delivery struct {
	Message  `json:",embed"`
	Channel  string `json:"channel"`
	State    State  `json:"state"`
	Attempts int    `json:"attempts"`
	Receipt  string `json:"receipt"`
	Problem  string `json:"problem"` // why the last attempt failed
}

const selectDelivery = `SELECT message, channel, state, attempts, receipt, problem FROM alert `

func (d *Delivery) columns() []any {
	return []any{store.JSON(&d.Message), &d.Channel, &d.State, &d.Attempts, &d.Receipt, &d.Problem}
}

// A Channel is somewhere that the operator wants alerts.
type Channel struct {
	Name, Kind  string
	Sender      Sender
	OnlyAccepts bool
}

func (c Channel) success() State {
	if c.OnlyAccepts {
		return Accepted
	}
	return Delivered
}

// A Rejection is a receiver's refusal that says when, or whether, to try again.
type Rejection struct {
	Reason string
	Final  bool
	Wait   time.Duration
}

func (r *Rejection) Error() string { return r.Reason }

// A Health is how a channel's last attempt went.
type Health struct {
	Name    string `json:"name"`
	Kind    string `json:"kind"`
	Problem string `json:"problem"`
}

// Channels returns the registered ones.
func Channels(r store.Reader) ([]Health, error) {
	return store.All(r, func(h *Health) []any { return []any{&h.Name, &h.Kind, &h.Problem} }, `SELECT name, kind, problem FROM channel ORDER BY name`)
}

// A Sender makes one attempt to hand over a message. It returns what the far
// side gave as proof, if anything. Its errors are shown, and hold no secret.
type Sender interface {
	Send(ctx context.Context, m Message) (receipt string, err error)
}

// An Outbox holds alerts until their channels take them.
type Outbox struct {
	db *store.DB

	mu     sync.Mutex
	raised chan struct{} // closed, and replaced, when an alert commits
}

// NewOutbox returns the outbox in db.
func NewOutbox(db *store.DB) *Outbox { return &Outbox{db: db, raised: make(chan struct{})} }

// Register makes channels the ones that alerts go to, from any process, with
// links to the desk at this URL. Whatever is waiting is due at once, since a
// start often follows a crash or a mended channel.
func Register(tx *store.Tx, channels []Channel, desk string) {
	store.Set(tx, "desk url", desk)
	old, err := Channels(tx)
	tx.Fail(err)
	for _, h := range old {
		if !slices.ContainsFunc(channels, func(c Channel) bool { return c.Name == h.Name }) {
			tx.Exec(`DELETE FROM channel WHERE name = $1`, h.Name)
			tx.Exec(`UPDATE alert SET state = 'FAILED', problem = 'its channel left the configuration' WHERE channel = $1 AND state = 'PENDING'`, h.Name)
		}
	}
	for _, c := range channels {
		tx.Exec(`INSERT INTO channel (name, kind) VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET kind = $2`, c.Name, c.Kind)
	}
	tx.Exec(`UPDATE alert SET due_at = $1 WHERE state = 'PENDING'`, tx.Millis())
}

// Raise queues m on every channel, if and when tx commits.
func (o *Outbox) Raise(tx *store.Tx, m Message) {
	m.ID, m.At = secret.ID("alert"), tx.Millis()
	desk, err := store.Setting(tx, "desk url")
	if tx.Fail(err); m.Path == "" && m.Incident != "" {
		m.Path = "/incidents/" + m.Incident
	}
	m.Link = desk + cmp.Or(m.Path, "/")
	channels, err := store.All(tx, store.Column[string], `SELECT name FROM channel`)
	tx.Fail(err)
	for _, channel := range channels {
		tx.Exec(`INSERT INTO alert (id, channel, sequence, incident, message, state, due_at, set_at) VALUES ($1, $2, $3, $4, $5, 'PENDING', $6, $6)`,
			m.ID, channel, m.EventID, m.Incident, string(canon.JSON(m)), m.At)
	}
	tx.AfterCommit(func() {
		o.mu.Lock()
		defer o.mu.Unlock()
		close(o.raised)
		o.raised = make(chan struct{})
	})
}

func (o *Outbox) next() <-chan struct{} {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.raised
}

// Of returns an incident's first deliveries, oldest first.
func Of(r store.Reader, incident string) ([]Delivery, error) {
	return store.All(r, (*Delivery).columns, selectDelivery+`WHERE incident = $1 ORDER BY sequence, channel LIMIT 50`, incident)
}

// List returns a page of alerts, each with all of its deliveries.
func List(r store.Reader, page store.Page) ([]Delivery, error) {
	before, limit := page.Bounds()
	return store.All(r, (*Delivery).columns, selectDelivery+`WHERE sequence IN
		(SELECT DISTINCT sequence FROM alert WHERE sequence < $1 ORDER BY sequence DESC LIMIT $2)
		ORDER BY sequence DESC, channel`, before, limit)
}
