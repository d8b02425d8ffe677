package approval

import (
	"context"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/dungeonq/dungeonq/internal/audit/record"
	"github.com/dungeonq/dungeonq/internal/base/canon"
	"github.com/dungeonq/dungeonq/internal/base/database"
	"github.com/dungeonq/dungeonq/internal/base/secret"
	"github.com/dungeonq/dungeonq/internal/base/testkit"
	"github.com/dungeonq/dungeonq/internal/respond/target"
)

func TestFiftyAppliesRotateOnceWithOneReceipt(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	q, servers := r.approved(), []*Service{r.Service, r.start("there", 1)}
	results, errs := make([]record.Request, 50), make([]error, 50)
	var applying sync.WaitGroup
	for i := range results {
		applying.Go(func() { results[i], errs[i] = servers[i%2].Apply(r.ctx, r.owner, q.ID) })
	}
	applying.Wait()
	r.wantEffects(1, 1)
	r.clock.Move(record.ManifestLife)
	r.refuses(ErrExpired)(r.apply(q))
	receipt := *r.is(record.Completed)(r.get(q)).Receipt
	for i := range results {
		if got := r.is(record.Completed)(results[i], errs[i]).Receipt; canon.Digest(got) != canon.Digest(receipt) {
			t.Fatalf("two receipts: %+v and %+v", got, receipt)
		}
	}
	if b := receipt.Body; !receipt.Verify(r.ring.Public()) || b.ManifestDigest != q.Manifest.Digest() || !b.Checks.Prove(record.Rotate) ||
		b.Before.Version != 0 || b.After.Version != 1 || len(b.Approvers) != 1 || b.Approvers[0].Method != "password" {
		t.Errorf("%+v", receipt)
	}
	receipt.Body.Approvers[0].Username = "another"
	if receipt.Verify(r.ring.Public()) {
		t.Error("an altered receipt verifies")
	}
}

func TestALostReplyIsUnknownUntilReconciled(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	next := r.approved()
	q := r.unknown(dropReply)
	r.refuses(ErrNeedsReconciliation)(r.apply(next))
	r.clock.Move(record.ManifestLife)
	r.fake.setFault(down)
	r.is(record.Unknown)(r.reconcile(q))
	r.fake.setFault(healthy)
	r.wantSavedRecords(q, 1)
	r.is(record.Completed)(r.reconcile(q))
	r.is(record.Fenced)(r.get(next))
	r.wantEffects(1, 1)
	r.wantSavedRecords(q, 0)
}

func TestALostOrderFailsOnlyOnceItCannotLand(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.fake.setFault(dropRequest)
	q := r.is(record.Unknown)(r.apply(r.approved()))
	r.fake.setFault(healthy)
	r.is(record.Unknown)(r.reconcile(q))
	r.clock.Move(record.ManifestLife)
	r.is(record.NotApplied)(r.reconcile(q))
	r.wantEffects(0, 1)
	r.wantAlerts(1, "Rotation of orders did not happen")
	r.is(record.Completed)(r.apply(r.approved()))
}

func TestOnlyReadbacksComplete(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	q := r.unknown(downAfterReply)
	r.is(record.Completed)(r.reconcile(q))
	r.wantEffects(1, 1)
}

func TestACallerWhoLeavesStopsNothing(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	ctx, leave := context.WithCancel(r.ctx)
	defer leave()
	q := r.approved()
	f := frozen{r.targets[targetName], false, make(chan struct{}), make(chan struct{})}
	r.targets[targetName] = f
	go func() {
		<-f.reached
		leave()
		close(f.thaws)
	}()
	r.is(record.Completed)(r.Apply(ctx, r.owner, q.ID))
}

func TestAClaimThatCannotBeWorkedOnIsUnknown(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	sound := r.decoyKey
	r.decoyKey = func(database.Reader, string) (secret.Value, error) { return secret.Value{}, errors.New("unreadable") }
	q := r.is(record.Unknown)(r.apply(r.approved()))
	r.decoyKey = sound
	r.is(record.NotApplied)(r.reconcile(q))
	r.wantEffects(0, 0)
}

// A frozen target stops its process before or after the effect, as a crash or a long pause would.
type frozen struct {
	target.Target
	after          bool
	reached, thaws chan struct{}
}

func (f frozen) Apply(ctx context.Context, c target.Claim) (err error) {
	if f.after {
		err = f.Target.Apply(ctx, c)
	}
	close(f.reached)
	<-f.thaws
	if !f.after {
		err = f.Target.Apply(ctx, c)
	}
	return err
}

func TestAClaimIsTakenOverAndItsFormerHolderStopped(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		after              bool
		instance           string
		wait               time.Duration
		want               record.State
		generation, orders int64
	}{
		"restart before the effect":      {false, "here", 0, record.Completed, 1, 1},
		"restart after the effect":       {true, "here", 0, record.Completed, 1, 2},
		"late restart before the effect": {false, "here", time.Hour, record.NotApplied, 0, 0},
		"late restart after the effect":  {true, "here", time.Hour, record.Completed, 1, 2},
		"replica":                        {false, "there", leaseLife, record.Completed, 1, 1},
		"replica, clock put back":        {true, "there", -time.Hour, record.Completed, 1, 2},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			q := r.approved()
			f := frozen{r.targets[targetName], c.after, make(chan struct{}), make(chan struct{})}
			r.targets[targetName] = f
			var old sync.WaitGroup
			var late record.Request
			var err error
			old.Go(func() { late, err = r.apply(q) })
			<-f.reached
			r.refuses(ErrAlreadyDecided)(r.Deny(r.ctx, r.owner, q.ID))
			if taken, err := r.start("there", 1).expireAndTakeOver(r.ctx); len(taken) > 0 || err != nil {
				t.Fatalf("a live lease was taken, %v", err)
			}
			// The frozen holder still renews its lease, so the takeover may need another try.
			testkit.Eventually(t, "the takeover", func() bool {
				r.clock.Move(c.wait)
				next := r.start(c.instance, 1)
				taken, err := next.expireAndTakeOver(r.ctx)
				r.must(err)
				for _, claim := range taken {
					r.is(c.want)(next.runAttempt(r.ctx, claim, next.finishAfterTakeover))
				}
				return len(taken) > 0
			})
			final := r.is(c.want)(r.get(q))
			close(f.thaws)
			old.Wait()
			if canon.Digest(r.is(c.want)(late, err)) != canon.Digest(final) {
				t.Errorf("the old holder answered %+v, not %+v", late, final)
			}
			r.wantEffects(c.generation, c.orders)
		})
	}
}

func TestATransitionOutsideTheTableIsNotCommitted(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	q := r.proposed()
	err := r.db.Update(r.ctx, func(tx *database.Tx) error {
		row, err := loadRequest(tx, q.ID)
		if err != nil {
			return err
		}
		row.transition(tx, record.RotationClaimed, record.Claimed, "owner", "")
		return nil
	})
	if err == nil {
		t.Error("a request was claimed without an approval")
	}
	r.is(record.AwaitingHuman)(r.get(q))
}
