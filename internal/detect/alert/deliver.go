package alert

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/dungeonq/dungeonq/internal/audit/journal"
	"github.com/dungeonq/dungeonq/internal/audit/record"
	"github.com/dungeonq/dungeonq/internal/base/database"
	"github.com/dungeonq/dungeonq/internal/base/loop"
	"github.com/dungeonq/dungeonq/internal/base/text"
)

const (
	sendTimeout = 15 * time.Second
	// attemptLease is how long an attempt belongs to one process. If that process crashes, the attempt is then made again.
	attemptLease = 20 * time.Second
	// pollInterval is how soon a retry, or an alert that another process raised, is noticed.
	pollInterval = 250 * time.Millisecond
	maxBackoff   = 6 * time.Hour
	// maxChannelPause bounds how long a receiver can put off a channel's other alerts.
	maxChannelPause = time.Minute

	// An alert is given up on only when it has passed both of these limits. With the time alone, a
	// clock that jumped ahead would end its retries at once.
	giveUpAfter         = 7 * 24 * time.Hour
	giveUpAfterAttempts = 30

	// maxStoredText bounds a receipt or an error, either of which may quote the receiver.
	maxStoredText = 300
)

// Deliver sends one channel's alerts until ctx ends. Each channel needs a call of its own, so that
// a dead one holds up no other. Any number of processes may deliver to the same channel.
func (o *Outbox) Deliver(ctx context.Context, c Channel) {
	job := loop.Job{
		Name:  "deliver alerts to " + c.Name,
		Every: pollInterval,
		Wake:  o.whenRaised,
		Round: func(ctx context.Context) error {
			if err := o.deliverOne(ctx, c); err != nil {
				return database.IfNoRow(err, nil)
			}
			return loop.ErrMore
		},
	}
	_ = job.Run(ctx) // It returns only fatal errors, and no round makes one.
}

// deliverOne makes one attempt and records its outcome. It returns [database.ErrNoRow] if none is due.
func (o *Outbox) deliverOne(ctx context.Context, c Channel) error {
	delivery, err := o.claimNext(ctx, c.Name)
	if err != nil {
		return fmt.Errorf("take the next alert: %w", err)
	}
	result := send(ctx, c, delivery.Message)
	if result.err != nil && ctx.Err() == nil {
		slog.Warn("an alert was not delivered", "channel", c.Name, "alert", delivery.ID, "attempt", delivery.Attempts, "error", result.err)
	}
	// The outcome is recorded even during a shutdown, so that a delivered alert is not sent again at the next start.
	err = o.db.Update(context.WithoutCancel(ctx), func(tx *database.Tx) error {
		recordAttempt(tx, c, delivery, result)
		return nil
	})
	// A receiver that asks for a pause means it for every message, and not only for this one.
	select {
	case <-time.After(min(result.wait, maxChannelPause)):
	case <-ctx.Done():
	}
	if err != nil {
		return fmt.Errorf("record the attempt to deliver %s: %w", delivery.ID, err)
	}
	return nil
}

// claimNext returns the next delivery that is due, with the coming attempt already counted.
func (o *Outbox) claimNext(ctx context.Context, channel string) (Delivery, error) {
	delivery, err := nextDue(o.db.Read(ctx), channel, o.db.Now())
	if err != nil {
		return Delivery{}, err
	}
	delivery.Attempts++
	err = o.db.Update(ctx, func(tx *database.Tx) error {
		if !claimAttempt(tx, delivery) {
			return database.CommitAndReturn(database.ErrNoRow)
		}
		return nil
	})
	return delivery, err
}

// An attemptResult is what came of one call to a [Sender].
type attemptResult struct {
	receipt string
	err     error
	isFinal bool          // from a [Rejection]
	wait    time.Duration // from a [Rejection]
}

func send(ctx context.Context, c Channel, m Message) attemptResult {
	ctx, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	receipt, err := c.Sender.Send(ctx, m)
	result := attemptResult{receipt: receipt, err: err}
	if rejection, ok := errors.AsType[*Rejection](err); ok {
		result.isFinal = rejection.Final
		result.wait = rejection.Wait
	}
	return result
}

// recordAttempt stores an attempt's outcome, and schedules a retry if one is needed. The journal
// gets one event for each delivery that ends, however many attempts it took.
func recordAttempt(tx *database.Tx, c Channel, d Delivery, result attemptResult) {
	d.Receipt = text.Clip(result.receipt, maxStoredText)
	d.State = c.SuccessState()
	d.Problem = ""
	if result.err != nil {
		d.State = Pending
		d.Problem = text.Clip(result.err.Error(), maxStoredText)
		isTooOld := d.Attempts > giveUpAfterAttempts && tx.Now.Sub(time.UnixMilli(d.At)) > giveUpAfter
		if result.isFinal || isTooOld {
			d.State = Failed
		}
	}
	saveChannelProblem(tx, d.Channel, d.Problem)
	saved := saveDelivery(tx, d, tx.Now.Add(backoff(d.Attempts, result.wait)))
	if saved && d.State != Pending {
		journal.Append(tx, journal.Fact{
			Kind: record.NotificationResult, Subject: d.ID, Incident: d.Incident,
			Details: record.NotificationDetails{
				AlertID: d.ID, Channel: d.Channel, EventID: d.EventID, Attempts: d.Attempts, State: string(d.State), Receipt: d.Receipt,
			},
		})
	}
}

// backoff returns the pause before the next attempt. It starts at a second and doubles, unless the receiver asked for longer.
func backoff(attempts int, requested time.Duration) time.Duration {
	doubled := time.Second << min(attempts-1, 20) // A larger shift could overflow.
	return min(max(doubled, requested), maxBackoff)
}
