package govern

import (
	"slices"
	"testing"
	"time"

	"github.com/dungeonq/dungeonq/internal/alert"
	"github.com/dungeonq/dungeonq/internal/record"
	"github.com/dungeonq/dungeonq/internal/secret"
	"github.com/dungeonq/dungeonq/internal/store"
)

func (r *rig) alerts(topic alert.Topic) int {
	all, err := alert.List(r.DB.Read(r.ctx), store.Page{})
	r.must(err)
	return len(slices.DeleteFunc(all, func(d alert.Delivery) bool { return d.Topic != topic }))
}

func TestAnUnappliedApprovalIsAlertedOnce(t *testing.T) {
	r := newRig(t)
	r.write(func(tx *store.Tx) { alert.Register(tx, []alert.Channel{{Name: "soc"}}, "https://desk.example") })
	r.approved()
	for _, step := range []struct {
		wait time.Duration
		want int
	}{{59 * time.Second, 0}, {time.Second, 1}, {time.Minute, 1}} {
		r.clock.Move(step.wait)
		r.must(r.remind(r.ctx))
		if got := r.alerts(alert.Unapplied); got != step.want {
			t.Fatalf("%d alerts after another %s, want %d", got, step.wait, step.want)
		}
	}
}

func TestAReplacedSecretIsForgottenAfterAWeek(t *testing.T) {
	r := newRig(t)
	done := r.is(record.Completed)(r.apply(r.approved()))
	r.write(func(tx *store.Tx) { // as a real target's rotation leaves it
		tx.Swap(`INSERT INTO memory VALUES ($1, 'old', $2)`, done.ID, r.Ring.Seal("memory "+done.ID+" old", secret.Token()))
	})
	for _, step := range []struct {
		wait time.Duration
		want int
	}{{watchFor, 1}, {time.Second, 0}} {
		r.clock.Move(step.wait)
		_, err := r.Recheck(r.ctx)
		r.must(err)
		if kept, err := store.Value[int](r.DB.Read(r.ctx), `SELECT count(*) FROM memory`); err != nil || kept != step.want {
			t.Fatalf("%d kept after another %s, want %d: %v", kept, step.wait, step.want, err)
		}
	}
}
