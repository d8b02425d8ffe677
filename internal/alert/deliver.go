package alert

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/dungeonq/dungeonq/internal/canon"
	"github.com/dungeonq/dungeonq/internal/journal"
	"github.com/dungeonq/dungeonq/internal/record"
	"github.com/dungeonq/dungeonq/internal/store"
)

const (
	sendTimeout = 15 * time.Second
	sendLease   = 20 * time.Second // after this, an attempt cut short by a crash is made again
	poll        = 250 * time.Millisecond
	maxBackoff  = 6 * time.Hour
	giveUpAfter = 7 * 24 * time.Hour
)

// Deliver sends one channel's alerts until ctx ends. Each channel has its own
// call, so a dead one holds up no other. Any number of processes may run it.
func (o *Outbox) Deliver(ctx context.Context, c Channel) {
	tick := time.NewTicker(poll) // for retries, and for alerts that other processes raised
	defer tick.Stop()
	for ctx.Err() == nil {
		raised := o.next()
		err := o.deliverOne(ctx, c)
		if err == nil {
			continue
		}
		if !errors.Is(err, store.ErrNoRow) && ctx.Err() == nil {
			slog.Error("alert outbox", "channel", c.Name, "error", err)
		}
		select {
		case <-raised:
		case <-tick.C:
		case <-ctx.Done():
		}
	}
}

// deliverOne makes one attempt, or returns [store.ErrNoRow] if none is due.
func (o *Outbox) deliverOne(ctx context.Context, c Channel) error {
	// A wait that began in the future was set before the clock went back.
	now := o.db.Now()
	d, err := store.One(o.db.Read(ctx), (*Delivery).columns, selectDelivery+
		`WHERE channel = $1 AND state = 'PENDING' AND (due_at <= $2 OR set_at > $3) ORDER BY attempts, sequence LIMIT 1`,
		c.Name, now.UnixMilli(), now.Add(sendLease).UnixMilli())
	if err != nil {
		return err
	}
	d.Attempts++
	err = o.db.Update(ctx, func(tx *store.Tx) error {
		if tx.Exec(`UPDATE alert SET attempts = $1, due_at = $2, set_at = $5
			WHERE id = $3 AND channel = $4 AND attempts = $1 - 1 AND state = 'PENDING'`,
			d.Attempts, tx.Now.Add(sendLease).UnixMilli(), d.ID, c.Name, tx.Millis()) == 0 {
			return store.Keep(store.ErrNoRow) // another process took it
		}
		return nil
	})
	if err != nil {
		return err
	}
	sending, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	receipt, failure := c.Sender.Send(sending, d.Message)
	rejection, _ := errors.AsType[*Rejection](failure)
	rejection = cmp.Or(rejection, &Rejection{})
	if failure != nil && ctx.Err() == nil {
		slog.Warn("an alert was not delivered", "channel", c.Name, "alert", d.ID, "attempt", d.Attempts, "error", failure)
	}
	d.State = c.success()
	err = o.db.Update(context.WithoutCancel(ctx), func(tx *store.Tx) error {
		settle(tx, d, canon.Clip(receipt, 300), failure, rejection)
		return nil
	})
	select { // a receiver that asks for a pause means it for every message
	case <-time.After(min(rejection.Wait, time.Minute)):
	case <-ctx.Done():
	}
	return err
}

func settle(tx *store.Tx, d Delivery, receipt string, failure error, rejection *Rejection) {
	d.Problem = ""
	if failure != nil {
		d.State, d.Problem = Pending, canon.Clip(failure.Error(), 300)
		// A clock that jumps ahead must not spend the week at once.
		if rejection.Final || d.Attempts > 30 && tx.Now.Sub(time.UnixMilli(d.At)) > giveUpAfter {
			d.State = Failed
		}
	}
	backoff := min(max(time.Second<<min(d.Attempts-1, 20), rejection.Wait), maxBackoff)
	tx.Exec(`UPDATE channel SET problem = $1 WHERE name = $2`, d.Problem, d.Channel)
	changed := tx.Exec(`UPDATE alert SET state = $1, receipt = $2, problem = $3, due_at = $4, set_at = $7
		WHERE id = $5 AND channel = $6 AND state = 'PENDING'`,
		string(d.State), receipt, d.Problem, tx.Now.Add(backoff).UnixMilli(), d.ID, d.Channel, tx.Millis())
	if changed == 1 && d.State != Pending {
		journal.Append(tx, journal.Fact{
			Kind: record.NotificationResult, Subject: d.ID, Incident: d.Incident,
			Details: record.NotificationDetails{
				AlertID: d.ID, Channel: d.Channel, EventID: d.EventID, Attempts: d.Attempts, State: string(d.State), Receipt: receipt,
			},
		})
	}
}
