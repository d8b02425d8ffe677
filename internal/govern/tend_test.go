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

func TestAnAbandonedClaimsSecretsAreForgottenAWeekLater(t *testing.T) {
	r := newRig(t)
	r.fault.Store(dropReply)
	q := r.is(record.Unknown)(r.apply(r.approved()))
	r.clock.Move(2 * watchFor) // The week counts from when it is abandoned.
	r.write(func(tx *store.Tx) {
		row, err := load(tx, q.ID)
		tx.Fail(err)
		r.abandon(tx, row, "owner", "")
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

func TestAClaimThatNoReplicaCanReachBecomesUnknownInTheEnd(t *testing.T) {
	r := newRig(t)
	q := r.approved()
	r.write(func(tx *store.Tx) {
		row, err := load(tx, q.ID)
		tx.Fail(err)
		r.takeLease(tx, row)
		row.move(tx, record.Claimed, record.RotationClaimed, "owner", "")
	})
	other := r.start("there", 2) // which is another configuration
	other.Replicated = true
	for _, step := range []struct {
		wait time.Duration
		want int
	}{{leaseLife + strandedAfter - time.Second, 0}, {time.Second, 1}} {
		r.clock.Move(step.wait)
		taken, err := other.sweep(r.ctx)
		if err != nil || len(taken) != step.want {
			t.Fatalf("%d claims were taken after another %s, want %d: %v", len(taken), step.wait, step.want, err)
		}
		for _, claim := range taken {
			r.is(record.Unknown)(other.work(r.ctx, claim, other.takeOver))
		}
	}
}
