package govern

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/dungeonq/dungeonq/internal/canon"
	"github.com/dungeonq/dungeonq/internal/record"
	"github.com/dungeonq/dungeonq/internal/secret"
	"github.com/dungeonq/dungeonq/internal/store"
	"github.com/dungeonq/dungeonq/internal/target"
	"github.com/dungeonq/dungeonq/internal/target/synthetic"
	"github.com/dungeonq/dungeonq/internal/testkit"
)

func TestFiftyAppliesRotateOnceWithOneReceipt(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	q, servers := r.approved(), []*Control{r.Control, r.start("there", 1)}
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
	if b := receipt.Body; !receipt.Verify(r.Ring.Public()) || b.ManifestDigest != q.Manifest.Digest() || !b.Checks.Prove(record.Rotate) ||
		b.Before.Version != 0 || b.After.Version != 1 || len(b.Approvers) != 1 || b.Approvers[0].Method != "password" {
		t.Errorf("%+v", receipt)
	}
	receipt.Body.Approvers[0].Username = "another"
	if receipt.Verify(r.Ring.Public()) {
		t.Error("an altered receipt verifies")
	}
}

func TestALostReplyIsUnknownUntilReconciled(t *testing.T) {
	t.Parallel()
	for name, f := range map[string]*fault{"dropped": dropReply, "slow": slowReply} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			q, next := r.approved(), r.approved()
			r.fault.Store(f)
			if f == slowReply {
				r.client.Timeout = 3 * time.Second
			}
			r.is(record.Unknown)(r.apply(q))
			r.client.Timeout = time.Minute
			r.refuses(ErrUnsettled)(r.apply(next))
			r.clock.Move(record.ManifestLife)
			r.fault.Store(down)
			r.is(record.Unknown)(r.reconcile(q))
			r.fault.Store(nil)
			r.is(record.Completed)(r.reconcile(q))
			r.is(record.Fenced)(r.get(next))
			r.wantEffects(1, 1)
			if n, err := store.Value[int](r.DB.Read(r.ctx), `SELECT count(*) FROM memory`); n > 0 || err != nil {
				t.Errorf("%d secrets outlive the claim, %v", n, err)
			}
		})
	}
}

func TestALostPermitFailsOnlyOnceItCannotLand(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.fault.Store(dropRequest)
	q := r.is(record.Unknown)(r.apply(r.approved()))
	r.fault.Store(nil)
	r.is(record.Unknown)(r.reconcile(q))
	r.clock.Move(record.ManifestLife)
	r.is(record.NotApplied)(r.reconcile(q))
	r.wantEffects(0, 1)
	r.is(record.Completed)(r.apply(r.approved()))
}

func TestOnlyReadbacksComplete(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.fault.Store(&fault{false, func(r *rig, w http.ResponseWriter, req *http.Request) {
		r.fault.Store(down) // just after it confirms
		r.origin.ServeHTTP(w, req)
	}})
	q := r.is(record.Unknown)(r.apply(r.approved()))
	r.fault.Store(nil)
	r.is(record.Completed)(r.reconcile(q))
	r.wantEffects(1, 1)
}

func TestACallerWhoLeavesStopsNothing(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	ctx, leave := context.WithCancel(r.ctx)
	defer leave()
	r.fault.Store(&fault{true, func(r *rig, w http.ResponseWriter, req *http.Request) { leave(); r.origin.ServeHTTP(w, req) }})
	r.is(record.Completed)(r.Apply(ctx, r.owner, r.approved().ID))
}

func TestAClaimThatCannotBeWorkedOnIsUnknown(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	sound := r.DecoyKey
	r.DecoyKey = func(store.Reader, string) (secret.Value, error) { return secret.Value{}, errors.New("unreadable") }
	q := r.is(record.Unknown)(r.apply(r.approved()))
	r.DecoyKey = sound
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
		err = f.Target.Apply(context.WithoutCancel(ctx), c)
	}
	return err
}

func TestAClaimIsTakenOverAndItsOldHolderFencedOut(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		after               bool
		instance            string
		wait                time.Duration
		want                record.State
		generation, permits int64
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
			f := frozen{r.Targets[synthetic.Name], c.after, make(chan struct{}), make(chan struct{})}
			r.Targets[synthetic.Name] = f
			var old sync.WaitGroup
			var late record.Request
			var err error
			old.Go(func() { late, err = r.apply(q) })
			<-f.reached
			r.refuses(ErrDecided)(r.Deny(r.ctx, r.owner, q.ID))
			if orphans, err := r.start("there", 1).sweep(r.ctx); len(orphans) > 0 || err != nil {
				t.Fatalf("a live lease was taken, %v", err)
			}
			// The frozen holder still renews its lease, so the takeover may need another try.
			testkit.Eventually(t, "the takeover", func() bool {
				r.clock.Move(c.wait)
				next := r.start(c.instance, 1)
				orphans, err := next.sweep(r.ctx)
				r.must(err)
				for _, orphan := range orphans {
					r.is(c.want)(next.work(r.ctx, orphan, next.takeOver))
				}
				return len(orphans) > 0
			})
			settled := r.is(c.want)(r.get(q))
			close(f.thaws)
			old.Wait()
			if canon.Digest(r.is(c.want)(late, err)) != canon.Digest(settled) {
				t.Errorf("the old holder answered %+v, not %+v", late, settled)
			}
			r.wantEffects(c.generation, c.permits)
		})
	}
}

func TestTendFinishesWhatACrashLeftClaimed(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	q := r.approved()
	r.write(func(tx *store.Tx) {
		row, err := load(tx, q.ID)
		tx.Fail(err)
		r.takeLease(tx, row)
		row.move(tx, record.Claimed, record.RotationClaimed, "owner", "")
	})
	r.Control = r.start("here", 1)
	tend(t, r.Control)
	r.is(record.Completed)(r.apply(q))
	r.wantEffects(1, 1)
}
