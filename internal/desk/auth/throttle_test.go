package auth

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/dungeonq/dungeonq/internal/base/secret"
)

func TestPausesDoubleAndSuccessEndsThem(t *testing.T) {
	r := newRig(t)
	r.choosePassword()
	r.exhaust(Login{Proof: guess, Source: "2001:db8::1"})
	wrong := Login{Proof: guess, Source: "2001:db8::2"}
	right := Login{Proof: r.proof(), Source: "2001:db8::3"} // one network
	r.clock.Move(time.Second)
	r.login(wrong, ErrFailed)
	r.clock.Move(time.Second)
	r.login(right, ErrThrottled)
	r.clock.Move(time.Second)
	r.login(right, nil)
	r.exhaust(wrong)
	r.clock.Move(-time.Hour)
	r.login(right, nil)
}

func TestGuessesSentTogetherAreThrottledToo(t *testing.T) {
	r := newRig(t)
	var judged atomic.Int64
	var guessing sync.WaitGroup
	for range 40 {
		guessing.Go(func() {
			if _, err := r.Login(t.Context(), Login{Username: "owner", Proof: guess}); !errors.Is(err, ErrThrottled) {
				judged.Add(1)
			}
		})
	}
	guessing.Wait()
	if judged.Load() != 5 {
		t.Fatalf("%d guesses were judged", judged.Load())
	}
}

func TestNoStrangerLocksTheOwnerOut(t *testing.T) {
	const shared = "192.0.2.1"
	r := newRig(t)
	r.exhaust(Login{Proof: guess, Source: shared})
	r.login(Login{Proof: r.proof(), Source: shared}, nil) // a generated password

	r.choosePassword()
	g, s := r.signIn()
	r.login(Login{Proof: r.proof(), Source: shared}, ErrThrottled)
	r.login(Login{Proof: r.proof(), Source: shared, Device: secret.New("made.up")}, ErrThrottled)
	r.login(Login{Proof: r.proof(), Source: "192.0.2.2"}, nil)

	if !r.strangerQueue.places.TryAcquire(queueCapacity) { // A flood fills the queue.
		t.Fatal("the strangers' queue is not empty")
	}
	r.login(Login{Proof: r.proof(), Source: "192.0.2.3"}, ErrThrottled)
	r.login(Login{Proof: r.proof(), Source: shared, Device: g.Device}, nil)
	r.fresh(s, r.proof(), nil)
}

func TestStolenCookiesAndPasswordsBuyFewGuesses(t *testing.T) {
	r := newRig(t)
	r.choosePassword()
	stolen, s := r.signIn()
	own, _ := r.signIn()
	r.enrol(s)
	r.clock.Move(30 * time.Second)
	r.exhaust(Login{Proof: guess, Device: stolen.Device})
	for i := range 5 {
		r.fresh(s, guess, ErrFailed)
		r.login(Login{Proof: Proof{Password: r.password}, Source: fmt.Sprint("192.0.2.", i)}, ErrFailed)
	}
	r.fresh(s, r.proof(), ErrThrottled)
	r.login(Login{Proof: r.proof(), Source: "192.0.2.99"}, ErrThrottled)
	r.login(Login{Proof: r.proof(), Device: own.Device}, nil)
}
