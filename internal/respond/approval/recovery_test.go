package approval

import (
	"sync"
	"testing"
	"time"

	"github.com/dungeonq/dungeonq/internal/audit/record"
)

func TestAnUnappliedApprovalIsAlertedOnce(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.approved()
	for _, step := range []struct {
		wait time.Duration
		want int
	}{{59 * time.Second, 0}, {time.Second, 1}, {time.Minute, 1}} {
		r.clock.Move(step.wait)
		r.must(r.remindOfUnapplied(r.ctx))
		r.wantAlerts(step.want, "Rotation of orders is approved, but has not been carried out")
	}
}

func TestRecoveryFinishesWhatACrashLeftClaimed(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	q := r.claimedByDeadProcess()
	r.Service = r.start("here", 1)
	var running sync.WaitGroup
	running.Go(func() { r.RunRecovery(t.Context()) })
	t.Cleanup(running.Wait)
	r.is(record.Completed)(r.apply(q))
	r.wantEffects(1, 1)
}

func TestAClaimIsLeftForAServerThatCanFinishItButNotForEver(t *testing.T) {
	t.Parallel()
	for name, unable := range map[string]func(*rig) *Service{
		"a replica with another configuration": func(r *rig) *Service {
			other := r.start("there", 2)
			other.process.Replicated = true
			return other
		},
		"a server that cannot reach the target": func(r *rig) *Service {
			r.fake.setFault(down)
			return r.Service
		},
	} {
		t.Run(name, func(t *testing.T) {
			r, _ := newRealRig(t)
			r.claimedByDeadProcess()
			s := unable(r)
			for _, step := range []struct {
				wait time.Duration
				want int
			}{{leaseLife + takeOverRegardlessAfter - time.Second, 0}, {time.Second, 1}} {
				r.clock.Move(step.wait)
				taken, err := s.expireAndTakeOver(r.ctx)
				if err != nil || len(taken) != step.want {
					t.Fatalf("%d claims were taken after another %s, want %d: %v", len(taken), step.wait, step.want, err)
				}
				for _, claim := range taken {
					r.is(record.Unknown)(s.runAttempt(r.ctx, claim, s.finishAfterTakeover))
				}
			}
		})
	}
}

func TestARestoreEndsOpenRequestsAndResyncsTheGeneration(t *testing.T) {
	t.Parallel()
	r, _ := newRealRig(t)
	r.must(r.SyncGenerations(r.ctx))
	approved := r.approved()
	r.must(r.fake.rotate(record.Manifest{})) // This rotation was made after the backup.
	r.write(r.EndRequestsAfterRestore)
	r.is(record.Fenced)(r.get(approved))

	early := r.approved()
	r.refuses(ErrPrecondition)(r.apply(early))
	r.must(r.SyncGenerations(r.ctx))
	r.is(record.Fenced)(r.get(early))
	r.wantEffects(1, 1)

	unknown := r.unknown(dropReply)
	r.write(r.EndRequestsAfterRestore)
	r.is(record.Abandoned)(r.get(unknown))
	r.must(r.SyncGenerations(r.ctx))
	r.wantEffects(2, 2)
	r.completed()
}
