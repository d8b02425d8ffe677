package alert

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/dungeonq/dungeonq/internal/journal"
	"github.com/dungeonq/dungeonq/internal/store"
)

// Beat raises a heartbeat if every has passed since the last one, from whichever process.
func (o *Outbox) Beat(ctx context.Context, every time.Duration) error {
	due := func(r store.Reader, now time.Time) (bool, error) {
		last, err := store.Setting(r, "heartbeat")
		at, _ := strconv.ParseInt(last, 10, 64) // there may have been none
		return err == nil && now.Sub(time.UnixMilli(at)).Abs() >= every, err
	}
	if now, err := due(o.db.Read(ctx), o.db.Now()); !now {
		return err
	}
	return o.db.Update(ctx, func(tx *store.Tx) error {
		now, err := due(tx, tx.Now)
		if now {
			store.Set(tx, "heartbeat", fmt.Sprint(tx.Millis()))
			o.Tell(tx, journal.Fact{Kind: "HEARTBEAT"},
				Message{Topic: Heartbeat, Title: "DungeonQ is running", Facts: []Fact{{Label: "Next in", Value: every.String()}}})
		}
		return err
	})
}
