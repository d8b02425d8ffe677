package auth

import (
	"context"
	"fmt"

	"golang.org/x/sync/semaphore"
)

// queueCapacity is how many callers can be in a queue, including the one who is running.
const queueCapacity = 128

// A queue runs one function at a time. That limits the memory that password hashes take. It also means
// that guesses which are sent together meet the throttles as if they had been sent one after another.
type queue struct {
	places *semaphore.Weighted
	turn   *semaphore.Weighted
}

func newQueue() *queue {
	return &queue{places: semaphore.NewWeighted(queueCapacity), turn: semaphore.NewWeighted(1)}
}

// run waits for the caller's turn and then runs fn. If the queue is full, it returns [ErrThrottled] at once.
func (q *queue) run(ctx context.Context, fn func() error) error {
	if !q.places.TryAcquire(1) {
		return ErrThrottled
	}
	defer q.places.Release(1)
	if err := q.turn.Acquire(ctx, 1); err != nil {
		return fmt.Errorf("wait in the sign-in queue: %w", err)
	}
	defer q.turn.Release(1)
	return fn()
}
