package alert

import (
	"time"

	"github.com/dungeonq/dungeonq/internal/base/canon"
	"github.com/dungeonq/dungeonq/internal/base/database"
)

// This package owns two tables. The table channel has a row for each configured channel. The table
// alert has a row for each delivery, in which due_at is the time of the next attempt, and set_at is
// when due_at was set.

// A State is how far an alert has got on one channel.
type State string

// The states of a delivery.
const (
	Pending   State = "PENDING" // not delivered yet; another attempt will be made
	Delivered State = "DELIVERED"
	Accepted  State = "ACCEPTED" // taken by a service that may still fail to post it
	Failed    State = "FAILED"   // given up on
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
	return []any{database.JSON(&d.Message), &d.Channel, &d.State, &d.Attempts, &d.Receipt, &d.Problem}
}

// ForIncident returns the first 50 deliveries of an incident's alerts, oldest first.
func ForIncident(r database.Reader, incidentID string) ([]Delivery, error) {
	return database.All(r, (*Delivery).columns, selectDelivery+`WHERE incident = $1 ORDER BY sequence, channel LIMIT 50`, incidentID)
}

// List returns a page of alerts, newest first, each with all of its deliveries.
func List(r database.Reader, page database.Page) ([]Delivery, error) {
	before, limit := page.Bounds()
	return database.All(r, (*Delivery).columns, selectDelivery+`WHERE sequence IN
		(SELECT DISTINCT sequence FROM alert WHERE sequence < $1 ORDER BY sequence DESC LIMIT $2)
		ORDER BY sequence DESC, channel`, before, limit)
}

// CountPending returns how many deliveries are still to be made. An alert counts once for each channel.
func CountPending(r database.Reader) (int64, error) {
	return database.Value[int64](r, `SELECT count(*) FROM alert WHERE state = 'PENDING'`)
}

// queueOnEveryChannel makes m due now, also on a channel where it had failed.
func queueOnEveryChannel(tx *database.Tx, m Message) {
	channels, err := database.All(tx, database.Column[string], `SELECT name FROM channel`)
	tx.Fail(err)
	for _, channel := range channels {
		tx.Exec(`INSERT INTO alert (id, channel, sequence, incident, message, state, due_at, set_at)
			VALUES ($1, $2, $3, $4, $5, 'PENDING', $6, $6)
			ON CONFLICT (id, channel) DO UPDATE SET state = 'PENDING', due_at = $6, set_at = $6`,
			m.ID, channel, m.EventID, m.Incident, string(canon.JSON(m)), tx.Millis())
	}
}

func makePendingDue(tx *database.Tx) {
	tx.Exec(`UPDATE alert SET due_at = $1 WHERE state = 'PENDING'`, tx.Millis())
}

// failedOnEveryChannel returns the alerts that reached nobody, and were last tried after a given time.
func failedOnEveryChannel(r database.Reader, since time.Time) ([]Message, error) {
	return database.All(r, func(m *Message) []any { return []any{database.JSON(m)} },
		`SELECT DISTINCT message FROM alert lost WHERE state = 'FAILED' AND set_at > $1
		AND NOT EXISTS (SELECT 1 FROM alert WHERE id = lost.id AND state <> 'FAILED')`, since.UnixMilli())
}

// nextDue returns the delivery that a channel should attempt next, or [database.ErrNoRow]. Those with
// the fewest attempts go first, so that an alert which keeps failing does not hold up a new one.
//
// A due time that seems to have been set in the future was set before the clock went back. Such a
// delivery counts as due, because it would otherwise wait for as long as the clock was wrong.
func nextDue(r database.Reader, channel string, now time.Time) (Delivery, error) {
	return database.One(r, (*Delivery).columns, selectDelivery+
		`WHERE channel = $1 AND state = 'PENDING' AND (due_at <= $2 OR set_at > $3) ORDER BY attempts, sequence LIMIT 1`,
		channel, now.UnixMilli(), now.Add(attemptLease).UnixMilli())
}

// claimAttempt reserves attempt number d.Attempts for this process. It reports false if another process has taken it.
func claimAttempt(tx *database.Tx, d Delivery) bool {
	return tx.Exec(`UPDATE alert SET attempts = $1, due_at = $2, set_at = $3
		WHERE id = $4 AND channel = $5 AND attempts = $1 - 1 AND state = 'PENDING'`,
		d.Attempts, tx.Now.Add(attemptLease).UnixMilli(), tx.Millis(), d.ID, d.Channel) == 1
}

// saveDelivery stores the outcome of an attempt. It reports false if the delivery was no longer pending.
func saveDelivery(tx *database.Tx, d Delivery, nextAttempt time.Time) bool {
	return tx.Exec(`UPDATE alert SET state = $1, receipt = $2, problem = $3, due_at = $4, set_at = $5
		WHERE id = $6 AND channel = $7 AND state = 'PENDING'`,
		string(d.State), d.Receipt, d.Problem, nextAttempt.UnixMilli(), tx.Millis(), d.ID, d.Channel) == 1
}

// Health says how a channel's last attempt went.
type Health struct {
	Name    string `json:"name"`
	Kind    string `json:"kind"`
	Problem string `json:"problem"` // empty if it succeeded
}

// Channels returns the health of each registered channel.
func Channels(r database.Reader) ([]Health, error) {
	return database.All(r, func(h *Health) []any { return []any{&h.Name, &h.Kind, &h.Problem} },
		`SELECT name, kind, problem FROM channel ORDER BY name`)
}

// CountFailingChannels returns how many channels failed their last attempt.
func CountFailingChannels(r database.Reader) (int64, error) {
	return database.Value[int64](r, `SELECT count(*) FROM channel WHERE problem <> ''`)
}

func saveChannel(tx *database.Tx, c Channel) {
	tx.Exec(`INSERT INTO channel (name, kind) VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET kind = $2`, c.Name, c.Kind)
}

func saveChannelProblem(tx *database.Tx, channel, problem string) {
	tx.Exec(`UPDATE channel SET problem = $1 WHERE name = $2`, problem, channel)
}

// removeChannel also gives up on the alerts that were waiting for the channel.
func removeChannel(tx *database.Tx, channel string) {
	tx.Exec(`DELETE FROM channel WHERE name = $1`, channel)
	tx.Exec(`UPDATE alert SET state = 'FAILED', problem = 'its channel was removed from the configuration'
		WHERE channel = $1 AND state = 'PENDING'`, channel)
}
