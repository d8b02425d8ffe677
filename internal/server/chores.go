package server

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/dungeonq/dungeonq/internal/target"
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
	s.every(time.Second, "sweep the sessions again", s.Control.SweepAgain)
	s.watchTargets(p.RecheckEvery)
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

// firstTryLimit is the longest that a start waits for the stored secrets to be tried.
const firstTryLimit = 2 * time.Second

// watchTargets gives each real target its own routines, so that one which is down delays no other.
// It waits briefly for the first try of each stored secret: once the server has said that it is
// ready, a secret that an intruder changes can still be rotated.
func (s *Server) watchTargets(period time.Duration) {
	var firstTries []chan struct{}
	for name, t := range s.Control.Targets {
		if _, ok := t.(target.Real); !ok {
			continue
		}
		tried := make(chan struct{})
		firstTries = append(firstTries, tried)
		markTried := sync.OnceFunc(func() { close(tried) })
		s.every(period, "try the stored secret of "+name, func(ctx context.Context) error {
			defer markTried()
			return s.Control.RecheckTarget(ctx, name)
		})
		s.every(250*time.Millisecond, "renew access to the store of "+name, func(ctx context.Context) error {
			return s.Control.RenewAccess(ctx, name)
		})
	}
	deadline := time.After(firstTryLimit)
	for _, tried := range firstTries {
		select {
		case <-tried:
		case <-deadline:
			return
		}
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
