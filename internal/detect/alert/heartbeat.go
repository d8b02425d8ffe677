package alert

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/dungeonq/dungeonq/internal/audit/journal"
	"github.com/dungeonq/dungeonq/internal/base/clock"
	"github.com/dungeonq/dungeonq/internal/base/database"
)

// lastHeartbeatSetting holds the time of the last heartbeat, in milliseconds since 1970.
const lastHeartbeatSetting = "heartbeat"

// RaiseHeartbeatIfDue raises a heartbeat if interval has passed since any process raised the last one.
func (o *Outbox) RaiseHeartbeatIfDue(ctx context.Context, interval time.Duration) error {
	// Nearly every call has nothing to do, and finds that out without waiting for the database's writer.
	due, err := isHeartbeatDue(o.db.Read(ctx), o.db.Now(), interval)
	if err != nil || !due {
		return err
	}
	return o.db.Update(ctx, func(tx *database.Tx) error {
		due, err := isHeartbeatDue(tx, tx.Now, interval)
		if err != nil || !due {
			return err
		}
		database.SetSetting(tx, lastHeartbeatSetting, strconv.FormatInt(tx.Millis(), 10))
		o.JournalAndRaise(tx, journal.Fact{Kind: "HEARTBEAT"},
			Message{Topic: Heartbeat, Title: "DungeonQ is running", Facts: []Fact{{Label: "Next in", Value: interval.String()}}})
		return nil
	})
}

func isHeartbeatDue(r database.Reader, now time.Time, interval time.Duration) (bool, error) {
	stored, err := database.Setting(r, lastHeartbeatSetting)
	if err != nil {
		return false, fmt.Errorf("read the time of the last heartbeat: %w", err)
	}
	last, _ := strconv.ParseInt(stored, 10, 64) // If there has been none, this is 1970.
	return clock.Elapsed(now, time.UnixMilli(last), interval), nil
}
