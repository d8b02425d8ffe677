package alert

import (
	"cmp"
	"slices"
	"sync"

	"github.com/dungeonq/dungeonq/internal/canon"
	"github.com/dungeonq/dungeonq/internal/journal"
	"github.com/dungeonq/dungeonq/internal/secret"
	"github.com/dungeonq/dungeonq/internal/store"
)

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

// An Outbox holds alerts until their channels take them.
type Outbox struct {
	db *store.DB

	mu     sync.Mutex
	raised chan struct{} // closed, and replaced, when an alert commits
}

// NewOutbox returns the outbox in db.
func NewOutbox(db *store.DB) *Outbox { return &Outbox{db: db, raised: make(chan struct{})} }

// Register makes channels the ones that alerts go to, from any process, with
// links to the desk at this URL. A start often follows a crash or a mended channel, so
// whatever is waiting is due at once, and so is a recent alert that every channel failed.
func Register(tx *store.Tx, channels []Channel, desk string) {
	store.Set(tx, "desk url", desk)
	old, err := Channels(tx)
	tx.Fail(err)
	for _, h := range old {
		if !slices.ContainsFunc(channels, func(c Channel) bool { return c.Name == h.Name }) {
			tx.Exec(`DELETE FROM channel WHERE name = $1`, h.Name)
			tx.Exec(`UPDATE alert SET state = 'FAILED', problem = 'its channel left the configuration'
				WHERE channel = $1 AND state = 'PENDING'`, h.Name)
		}
	}
	for _, c := range channels {
		tx.Exec(`INSERT INTO channel (name, kind) VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET kind = $2`, c.Name, c.Kind)
	}
	tx.Exec(`UPDATE alert SET due_at = $1 WHERE state = 'PENDING'`, tx.Millis())
	since := tx.Now.Add(-giveUpAfter).UnixMilli()
	lost, err := store.All(tx, func(m *Message) []any { return []any{store.JSON(m)} },
		`SELECT DISTINCT message FROM alert lost WHERE state = 'FAILED' AND set_at > $1
		AND NOT EXISTS (SELECT 1 FROM alert WHERE id = lost.id AND state <> 'FAILED')`, since)
	tx.Fail(err)
	for _, m := range lost {
		if m.At > since {
			queue(tx, m)
		}
	}
}

// queue makes m due on every channel.
func queue(tx *store.Tx, m Message) {
	channels, err := store.All(tx, store.Column[string], `SELECT name FROM channel`)
	tx.Fail(err)
	for _, channel := range channels {
		tx.Exec(`INSERT INTO alert (id, channel, sequence, incident, message, state, due_at, set_at)
			VALUES ($1, $2, $3, $4, $5, 'PENDING', $6, $6)
			ON CONFLICT (id, channel) DO UPDATE SET state = 'PENDING', due_at = $6, set_at = $6`,
			m.ID, channel, m.EventID, m.Incident, string(canon.JSON(m)), tx.Millis())
	}
}

// Raise queues m on every channel, if and when tx commits.
func (o *Outbox) Raise(tx *store.Tx, m Message) {
	m.ID, m.At = secret.ID("alert"), tx.Millis()
	desk, err := store.Setting(tx, "desk url")
	tx.Fail(err)
	if m.Path == "" && m.Incident != "" {
		m.Path = "/incidents/" + m.Incident
	}
	m.Link = desk + cmp.Or(m.Path, "/")
	queue(tx, m)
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

// Tell journals a fact, and alerts of it.
func (o *Outbox) Tell(tx *store.Tx, f journal.Fact, m Message) {
	m.EventID, m.Incident = journal.Append(tx, f), f.Incident
	o.Raise(tx, m)
}
