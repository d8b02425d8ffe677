package approval

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/dungeonq/dungeonq/internal/audit/record"
	"github.com/dungeonq/dungeonq/internal/base/canon"
	"github.com/dungeonq/dungeonq/internal/base/secret"
	"github.com/dungeonq/dungeonq/internal/respond/target"
)

const targetName = "orders"

// A fault is a way in which the fake service misbehaves.
type fault int

const (
	healthy        fault = iota
	down                 // Nothing reaches it.
	dropRequest          // The order to rotate is lost on its way there.
	dropReply            // It rotates, but its reply is lost.
	downAfterReply       // It rotates and says so, and then goes down.
)

var errUnreachable = errors.New("the service did not answer")

// A fakeService is what the fake targets rotate. Every Service in a test shares it, as replicas share a real one.
type fakeService struct {
	now func() time.Time

	mu         sync.Mutex
	fault      fault
	orders     int64           // orders to rotate that were sent, whatever became of them
	generation int64           // rotations that happened
	applied    map[string]bool // by manifest digest
}

func (f *fakeService) setFault(to fault) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.fault = to
}

func (f *fakeService) ping() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.fault == down {
		return errUnreachable
	}
	return nil
}

func (f *fakeService) counts() (generation, orders int64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.generation, f.orders
}

func (f *fakeService) hasApplied(m record.Manifest) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.applied[m.Digest()]
}

// rotate carries out each manifest once. It checks nothing else, so that only the code under test stands in the way of a wrong order.
func (f *fakeService) rotate(m record.Manifest) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.orders++
	if f.fault == down || f.fault == dropRequest {
		return errUnreachable
	}
	if !f.applied[m.Digest()] {
		f.applied[m.Digest()] = true
		f.generation++
	}
	if f.fault == dropReply {
		return errUnreachable
	}
	if f.fault == downAfterReply {
		f.fault = down
	}
	return nil
}

// A fakeTarget is a simulated target.
type fakeTarget struct {
	service   *fakeService
	approvals int
}

func (t fakeTarget) Describe() target.Description {
	return target.Description{
		Name: targetName, Kind: "fake", Effect: record.Rotate, ConfigDigest: canon.Digest(t.approvals),
		Approvals: t.approvals, Before: target.Active, After: target.Rotated, Simulated: true,
	}
}

func (fakeTarget) Check(context.Context, target.KnownSecrets) error { return nil }

func (t fakeTarget) Apply(ctx context.Context, c target.Claim) error {
	if _, begun := c.Progress.Load("old"); !begun {
		if err := t.service.ping(); err != nil {
			return err
		}
		if err := c.Progress.Save(ctx, "OLD_SECRET_SAVED", "old", secret.Token()); err != nil {
			return err
		}
	}
	return t.service.rotate(c.Manifest)
}

func (t fakeTarget) Lookup(_ context.Context, c target.Claim) (target.ApplyStatus, error) {
	if err := t.service.ping(); err != nil {
		return target.Uncertain, err
	}
	if t.service.hasApplied(c.Manifest) {
		return target.Applied, nil
	}
	if _, begun := c.Progress.Load("old"); !begun || c.Manifest.Expired(t.service.now()) {
		return target.Impossible, nil
	}
	return target.Uncertain, nil
}

func (t fakeTarget) ReadBack(_ context.Context, c target.Claim) target.Readback {
	checks := record.Checks{}
	for _, name := range record.Rotate.Readbacks() {
		checks[name] = t.service.ping() == nil && t.service.hasApplied(c.Manifest)
	}
	return target.Readback{Checks: checks}
}

// A realTarget is a fake that says it is a real credential. A test sets its fields to choose its answers.
type realTarget struct {
	fakeTarget
	unusedMethods

	errCheck, errSweep error
	liveRoutes         []string
	lateSessions       []string
	warnings           []target.Warning
	sweeps             int
}

// unusedMethods supplies the rest of [target.Resumable]. Calling one of them panics.
type (
	unusedMethods struct{ resumable }
	resumable     = target.Resumable
)

const sweepDelay = 8 * time.Second

func (t *realTarget) Describe() target.Description {
	d := t.fakeTarget.Describe()
	d.Kind = "real"
	d.ConfigDigest = canon.Digest("real")
	d.Simulated = false
	return d
}

func (t *realTarget) Check(context.Context, target.KnownSecrets) error { return t.errCheck }

func (t *realTarget) ReadBack(ctx context.Context, c target.Claim) target.Readback {
	found := t.fakeTarget.ReadBack(ctx, c)
	found.SweepAfter = sweepDelay
	return found
}

func (t *realTarget) Reachable(context.Context) error { return t.service.ping() }

func (t *realTarget) Current(context.Context) (secret.Value, error) {
	generation, _ := t.service.counts()
	return secret.New(fmt.Sprint("secret ", generation)), t.service.ping()
}

func (t *realTarget) Recheck(context.Context, target.KnownSecrets) []target.Warning {
	return t.warnings
}

func (t *realTarget) Revived(context.Context, target.Progress) ([]string, error) {
	return t.liveRoutes, nil
}

func (t *realTarget) SweepAgain(_ context.Context, _ target.Progress, found func(string, []string) error) error {
	t.sweeps++
	if len(t.lateSessions) > 0 {
		return found("primary", t.lateSessions)
	}
	return t.errSweep
}
