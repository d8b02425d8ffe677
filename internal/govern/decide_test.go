package govern

import (
	"testing"
	"time"

	"github.com/dungeonq/dungeonq/internal/auth"
	"github.com/dungeonq/dungeonq/internal/decoy"
	"github.com/dungeonq/dungeonq/internal/incident"
	"github.com/dungeonq/dungeonq/internal/journal"
	"github.com/dungeonq/dungeonq/internal/record"
	"github.com/dungeonq/dungeonq/internal/secret"
	"github.com/dungeonq/dungeonq/internal/store"
	"github.com/dungeonq/dungeonq/internal/target/synthetic"
)

func TestEveryMoveFromEveryState(t *testing.T) {
	t.Parallel()
	faulty := func(r *rig, f *fault) record.Request {
		r.fault.Store(f)
		defer r.fault.Store(nil)
		return r.is(record.Unknown)(r.apply(r.approved()))
	}
	const decided, noRefresh, nothing = "ALREADY_DECIDED", "REFRESH_DENIED", "RECONCILIATION_UNAVAILABLE"
	for state, c := range map[record.State]struct {
		reach func(*rig) record.Request
		want  [5]string // of approve, apply, refresh, deny and reconcile: a state or a refusal
	}{
		record.AwaitingHuman: {(*rig).proposed, [5]string{"APPROVED", "HUMAN_APPROVAL_REQUIRED", noRefresh, "DENIED", nothing}},
		record.Approved:      {(*rig).approved, [5]string{decided, "COMPLETED", noRefresh, "DENIED", nothing}},
		record.Expired: {
			func(r *rig) record.Request { defer r.clock.Move(record.ManifestLife); return r.approved() },
			[5]string{"REQUEST_EXPIRED", "REQUEST_EXPIRED", "AWAITING_HUMAN", "DENIED", nothing},
		},
		record.Denied: {
			func(r *rig) record.Request { return r.is(record.Denied)(r.Deny(r.ctx, r.owner, r.approved().ID)) },
			[5]string{decided, "HUMAN_APPROVAL_REQUIRED", noRefresh, decided, nothing},
		},
		record.Fenced: {
			func(r *rig) record.Request {
				q := r.approved()
				r.is(record.Completed)(r.apply(r.approved()))
				return q
			},
			[5]string{"REQUEST_FENCED", "REQUEST_FENCED", noRefresh, decided, nothing},
		},
		record.Completed: {
			func(r *rig) record.Request { return r.is(record.Completed)(r.apply(r.approved())) },
			[5]string{decided, "COMPLETED", noRefresh, decided, nothing},
		},
		record.Unknown: {
			func(r *rig) record.Request { return faulty(r, dropReply) },
			[5]string{decided, "RECONCILIATION_REQUIRED", noRefresh, decided, "COMPLETED"},
		},
		record.NotApplied: {
			func(r *rig) record.Request { return r.is(record.NotApplied)(r.reconcile(faulty(r, down))) },
			[5]string{decided, "REQUEST_FENCED", noRefresh, decided, nothing},
		},
	} {
		t.Run(string(state), func(t *testing.T) {
			r := newRig(t)
			q := c.reach(r)
			for i, move := range r.moves() {
				r.is(state)(r.get(q))
				permits := r.permits.Load()
				after, err := move(q)
				if got := record.Code(err); err != nil && got != c.want[i] || err == nil && string(after.State) != c.want[i] {
					t.Errorf("move %d: %v in %s; want %s", i, err, after.State, c.want[i])
				}
				if sent := r.permits.Load() > permits; sent != (state == record.Approved && i == 1) {
					t.Errorf("move %d sent a permit: %v", i, sent)
				}
				if err == nil {
					q = c.reach(r)
				}
			}
		})
	}
}

func (r *rig) moves() []func(record.Request) (record.Request, error) {
	return []func(record.Request) (record.Request, error){
		r.approve, r.apply,
		func(q record.Request) (record.Request, error) { return r.Refresh(r.ctx, r.owner, q.ID) },
		func(q record.Request) (record.Request, error) { return r.Deny(r.ctx, r.owner, q.ID) },
		r.reconcile,
	}
}

func TestAuthority(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	q, other := r.proposed(), r.proposed()
	operator := r.member("operator", auth.Operator)
	auditor := r.member("auditor", auth.Auditor)
	forOther := r.fresh(r.owner, other.ManifestDigest)
	r.refuses(auth.ErrSignIn)(r.Approve(r.ctx, auth.Fresh{}, q.ID, q.ManifestDigest))
	r.refuses(auth.ErrFailed)(r.Approve(r.ctx, forOther, q.ID, q.ManifestDigest))
	r.refuses(ErrChanged)(r.Approve(r.ctx, forOther, q.ID, other.ManifestDigest))
	r.refuses(auth.ErrRole)(r.Approve(r.ctx, r.fresh(operator, q.ManifestDigest), q.ID, q.ManifestDigest))
	r.is(record.Approved)(r.approve(q))
	r.refuses(auth.ErrSignIn)(r.Apply(r.ctx, auth.Session{}, q.ID))
	r.refuses(auth.ErrRole)(r.Apply(r.ctx, operator, q.ID))
	r.refuses(auth.ErrRole)(r.Deny(r.ctx, auditor, q.ID))
	r.refuses(auth.ErrRole)(r.Propose(r.ctx, auditor, Proposal{Target: synthetic.Name}))
	r.refuses(ErrNoTarget)(r.Propose(r.ctx, operator, Proposal{Target: "other"}))
	r.refuses(ErrUnknown)(r.Deny(r.ctx, operator, "other"))
	r.is(record.Denied)(r.Deny(r.ctx, operator, q.ID))
	r.wantEffects(0, 0)
	if refusals, err := journal.Search(r.DB.Read(r.ctx), "MOVE_REFUSED", store.Page{}); len(refusals) != 2 {
		t.Errorf("%d of the Owner's refusals were journaled, %v", len(refusals), err)
	}
	for range maxWaiting - 1 {
		r.proposed()
	}
	r.refuses(ErrTooManyWaiting)(r.Propose(r.ctx, r.owner, Proposal{Target: synthetic.Name}))
}

func TestAnExpiredApprovalNeverComesBack(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	for _, jump := range []time.Duration{record.ManifestLife, -time.Hour} {
		q := r.approved()
		r.clock.Move(jump)
		r.is(record.Expired)(r.get(q))
		_, err := r.sweep(r.ctx)
		r.must(err)
		r.clock.Move(time.Second - jump)
		r.refuses(ErrExpired)(r.apply(q))
		if renewed := r.is(record.AwaitingHuman)(r.Refresh(r.ctx, r.owner, q.ID)); len(renewed.Approvals) > 0 {
			t.Errorf("%+v", renewed)
		}
		r.refuses(ErrChanged)(r.approve(q))
		r.refuses(ErrUnapproved)(r.apply(q))
	}
	r.wantEffects(0, 0)
}

func TestAChangeOfConfigurationFences(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	q, stale := r.approved(), r.Control
	r.start("here", 1)
	r.is(record.Approved)(r.get(q))
	r.Control = r.start("there", 2)
	r.refuses(ErrFenced)(r.apply(q))

	q = r.is(record.AwaitingHuman)(r.approve(r.proposed()))
	r.refuses(ErrDecided)(r.approve(q))
	r.refuses(ErrUnapproved)(r.apply(q))
	r.is(record.Approved)(r.Approve(r.ctx, r.fresh(r.member("second", auth.Owner), q.ManifestDigest), q.ID, q.ManifestDigest))
	r.refuses(ErrFenced)(stale.Apply(r.ctx, r.owner, q.ID))
	r.is(record.Completed)(r.apply(q))

	q = r.proposed()
	r.write((&Control{}).Register)
	r.is(record.Fenced)(r.get(q))
	r.start("there", 2)
	r.wantEffects(1, 1)
}

func TestClosingAnIncidentWithdrawsItsApproval(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.write(func(tx *store.Tx) {
		d := decoy.Plant(tx, "test",
			decoy.Decoy{Name: "d", Kind: decoy.Scenario, Guards: []string{"gone", synthetic.Name}}, secret.Token(), nil)
		(&incident.Book{Outbox: r.Outbox, Propose: ProposeFor}).Open(tx, incident.At(tx, d.ID), incident.Contact{})
	})
	made, err := List(r.DB.Read(r.ctx), "", store.Page{}, r.clock.Now())
	if len(made) != 1 {
		t.Fatalf("%+v, %v", made, err)
	}
	q, drill := r.is(record.Approved)(r.approve(made[0])), r.proposed()
	r.must(r.Close(r.ctx, r.owner, q.IncidentID, incident.Assessment{}))
	r.is(record.Denied)(r.get(q))
	r.is(record.AwaitingHuman)(r.get(drill))
	r.refuses(incident.ErrClosed)(r.Propose(r.ctx, r.owner, Proposal{Target: synthetic.Name, IncidentID: q.IncidentID}))
}
