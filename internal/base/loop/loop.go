// Package loop repeats background work.
package loop

import (
	"context"
	"errors"
	"log/slog"
	"time"
)

// A Job is work that is done again and again.
type Job struct {
	// Name says what the job does, such as "deliver alerts". It is the message under which a failure is logged.
	Name string
	// Every is the pause between one round and the next.
	Every time.Duration
	// Round does the work once. It returns [ErrMore] to be run again with no pause, and an error
	// made by [Fatal] to end the loop.
	Round func(ctx context.Context) error
	// Wake may be nil. It is called before each round, and returns a channel that cuts the following pause short.
	Wake func() <-chan struct{}
}

// ErrMore means that a round succeeded, and that more work is waiting.
var ErrMore = errors.New("more work is waiting")

type fatal struct{ error }

// Fatal marks an error that no later round could get past.
func Fatal(err error) error { return fatal{err} }

// Run starts with a round, and goes on until ctx ends or a round fails fatally. It returns only a
// fatal error. Of each run of other failures it logs the first, so that an outage does not fill the log.
func (j Job) Run(ctx context.Context) error {
	failing := false
	for ctx.Err() == nil {
		var woken <-chan struct{}
		if j.Wake != nil {
			woken = j.Wake()
		}
		err := j.Round(ctx)
		if f, ok := errors.AsType[fatal](err); ok {
			return f.error
		}
		if errors.Is(err, ErrMore) {
			failing = false
			continue
		}
		if err != nil && !failing && ctx.Err() == nil {
			slog.Error(j.Name, "error", err)
		}
		failing = err != nil
		select {
		case <-ctx.Done():
		case <-woken:
		case <-time.After(j.Every):
		}
	}
	return nil
}
