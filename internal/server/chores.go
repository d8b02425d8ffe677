package server

import (
	"context"
	"log/slog"
	"sync"
	"time"
)

// work starts what runs in the background. The notary is first, so it stops last and signs everything.
func (s *Server) work(p Plan) {
	s.background(func(ctx context.Context) {
		if err := s.Notary.Keep(ctx); err != nil {
			s.fail(err)
		}
	})
	s.background(s.Control.Tend)
	for _, c := range p.Channels {
		s.background(func(ctx context.Context) { s.Outbox.Deliver(ctx, c) })
	}
	s.every(500*time.Millisecond, "remind the Owner", func(ctx context.Context) error { return s.Book.Remind(ctx, s.DB) })
	s.every(2*time.Second, "read the targets back", s.Control.Survey)
	if p.RecheckEvery > 0 {
		s.every(p.RecheckEvery, "try the replaced secrets", func(ctx context.Context) error {
			_, err := s.Control.Recheck(ctx)
			return err
		})
	}
	if p.Heartbeat > 0 {
		s.every(time.Second, "raise a heartbeat", func(ctx context.Context) error { return s.Outbox.Beat(ctx, p.Heartbeat) })
	}
}

// background runs work until the server closes, and waits for it then.
func (s *Server) background(work func(context.Context)) {
	ctx, stop := context.WithCancel(context.Background())
	var done sync.WaitGroup
	done.Go(func() { work(ctx) })
	s.onClose(func() {
		stop()
		done.Wait()
	})
}

// every repeats a chore, and logs the first of each run of failures.
func (s *Server) every(period time.Duration, what string, chore func(context.Context) error) {
	s.background(func(ctx context.Context) {
		for failing := false; ; {
			err := chore(ctx)
			if err != nil && !failing && ctx.Err() == nil {
				slog.Error(what, "error", err)
			}
			failing = err != nil
			select {
			case <-ctx.Done():
				return
			case <-time.After(period):
			}
		}
	})
}
