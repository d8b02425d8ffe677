package rotation

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/dungeonq/dungeonq/internal/record"
	"github.com/dungeonq/dungeonq/internal/secret"
	"github.com/dungeonq/dungeonq/internal/target"
)

type reading struct {
	*Target
	target.Readback
	attempt
}

// saw notes one thing towards a check, which holds only if all that was noted for it does.
func (r *reading) saw(check string, fault error, format string, args ...any) {
	held, noted := r.Checks[check]
	r.Checks[check] = (held || !noted) && fault == nil
	finding := fmt.Sprintf(format, args...)
	if fault != nil {
		r.doubt(fmt.Sprintf("Could not confirm that %s%s: %v.", strings.ToLower(finding[:1]), finding[1:], fault))
		return
	}
	r.Findings = append(r.Findings, finding+".")
}

func (r *reading) doubt(finding string) {
	r.Findings = append(r.Findings, finding)
	r.Doubts = append(r.Doubts, finding)
}

// ReadBack implements [target.Target].
func (t *Target) ReadBack(ctx context.Context, c target.Claim) target.Readback {
	r := &reading{Target: t, attempt: latest(c.Memory), Readback: target.Readback{Checks: record.Checks{}}}
	old, _ := c.Memory.Recall(oldSealed)
	next, sealed := c.Memory.Recall(newSealed)
	if !sealed {
		return target.Readback{}
	}
	if why, failed := c.Memory.Recall(oldFailed); failed {
		r.Before = record.StoredSecretFailed
		r.doubt("The stored secret failed beforehand (" + why.Reveal() + "), so its refusal now proves little.")
	} else {
		r.Findings = append(r.Findings, "The stored secret worked beforehand.")
	}
	r.business(ctx, next) // first, as it waits for consumers, and a pooler may be one
	decoy, whose := c.DecoyKey, "The decoy's credential"
	if decoy.IsZero() {
		decoy, whose = fresh(), "A random credential, as a control since there is no decoy's world,"
	}
	var oldWorks bool
	for i, route := range t.Service.Routes() {
		// An unknown or expired account is refused too, so a refusal counts only where the new secret gets in.
		admitted := retry(ctx, time.Second, func() error { return t.Service.SignIn(ctx, i, next) })
		fault := r.denied(ctx, i, old, admitted)
		if i == 0 {
			oldWorks = errors.Is(fault, errAccepted)
			fault = cmp.Or(void(ctx, c.Memory, admitted), fault)
		} else if errors.Is(fault, errAccepted) { // what ended the last witness ended no client since
			fault = cmp.Or(r.replace(ctx, i, old), fault)
		}
		r.saw(record.OldKeyDenied, fault, "The old secret is refused at %s, where the new one signs in", route)
		r.saw(record.DecoyKeyDenied, r.denied(ctx, i, decoy, admitted), "%s is refused at %s", whose, route)
	}
	r.sessions(ctx, next, oldWorks)
	r.Findings = append(r.Findings, t.bypasses(ctx)...)
	return r.Readback
}

var errAccepted = errors.New("it is still accepted")

func (r *reading) denied(ctx context.Context, route int, s secret.Value, admitted error) error {
	switch err := r.Service.SignIn(ctx, route, s); {
	case err == nil:
		return errAccepted
	case !errors.Is(err, ErrDenied):
		return err
	case admitted != nil:
		return fmt.Errorf("the new secret fails there too (%w)", admitted)
	}
	return nil
}

func (r *reading) business(ctx context.Context, next secret.Value) {
	stored, err := r.Store.Read(ctx)
	if err == nil && !stored.Equal(next) {
		err = errors.New("the store holds another secret")
	} else if err == nil {
		err = r.Service.Probe(ctx, stored)
	}
	r.saw(record.NewKeyBusiness, err, "The probe succeeds under the secret as read from the store")
	for _, c := range r.Consumers {
		if len(c.Reload.Args) > 0 { // it may be healthy on connections that it will not be able to make again
			_, done := r.marked(reloaded + c.Name)
			r.saw(record.NewKeyBusiness, unless(done, errResume), "The consumer %s was reloaded", c.Name)
		}
		if !c.Health.IsZero() {
			unhealthy := retry(ctx, r.Patience, func() error { return c.healthy(ctx) })
			r.saw(record.NewKeyBusiness, unhealthy, "The consumer %s is healthy", c.Name)
		}
	}
}
