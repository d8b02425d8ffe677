package synthetic

import (
	"context"
	"crypto/x509"
	"errors"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dungeonq/dungeonq/internal/audit/record"
	"github.com/dungeonq/dungeonq/internal/base/canon"
	"github.com/dungeonq/dungeonq/internal/base/certs"
	"github.com/dungeonq/dungeonq/internal/base/refusal"
	"github.com/dungeonq/dungeonq/internal/base/secret"
	"github.com/dungeonq/dungeonq/internal/base/web"
	"github.com/dungeonq/dungeonq/internal/respond/target"
)

// wantFalse reads c back, and returns the findings if exactly these checks fail.
func (r *rig) wantFalse(c target.Claim, names ...string) string {
	r.t.Helper()
	got := r.target.ReadBack(r.t.Context(), c)
	findings := strings.Join(got.Findings, "\n")
	for _, name := range record.Rotate.Readbacks() {
		if held, ok := got.Checks[name]; !ok || held == slices.Contains(names, name) {
			r.t.Errorf("%s is %v:\n%s", name, held, findings)
		}
	}
	old, _ := c.Progress.Load(oldKeySealed)
	for _, key := range []secret.Value{old, c.DecoyKey, r.origin.Load().state.Key.Value} {
		if !key.IsZero() && strings.Contains(findings, key.Reveal()) {
			r.t.Error("a finding holds a key")
		}
	}
	return findings
}

func TestEachRotationIsProven(t *testing.T) {
	r := newRig(t, t.TempDir())
	for generation := range int64(3) {
		c := r.claim(generation)
		r.wantStatus(c, target.Impossible) // nothing is sealed, so nothing was sent
		for range 2 {
			r.must(r.target.Apply(t.Context(), c))
		}
		r.wantStatus(c, target.Applied)
		r.wantFalse(c)
		r.wantGeneration(generation + 1)
	}
}

func TestAnotherName(t *testing.T) {
	r := newRig(t, t.TempDir())
	o, err := r.open("billing")
	r.must(err)
	r.origin.Store(o)
	c := r.claim(0)
	if err := r.target.Apply(t.Context(), c); !errors.Is(err, errScope) {
		t.Errorf("a permit for %s: %v", Name, err)
	}
	c.Manifest.Target = "billing"
	r.must(NewTarget("billing", r.client, r.key, 1).Apply(t.Context(), c))
	r.wantGeneration(1)
}

func TestDescribe(t *testing.T) {
	r := newRig(t, t.TempDir())
	got := r.target.Describe()
	want := target.Description{
		Name: "api-orders", Kind: "synthetic", Effect: record.Rotate,
		Approvals: 1, Before: "CREDENTIAL_ACTIVE", After: "CREDENTIAL_ROTATED", Simulated: true,
		ConfigDigest: newRig(t, r.dir).target.Describe().ConfigDigest, // on another port
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
	for _, other := range []*Target{NewTarget("billing", r.client, r.key, 1), NewTarget(Name, r.client, r.key, 2)} {
		if other.Describe().ConfigDigest == got.ConfigDigest {
			t.Errorf("%+v has the same digest", other.Describe())
		}
	}
}

func TestApplyFinishesAfterAFault(t *testing.T) {
	r := newRig(t, t.TempDir())
	for generation, step := range []struct {
		faults faults
		want   target.ApplyStatus
	}{
		{faults{acquirePath: dropRequest}, target.Impossible},
		{faults{acquirePath: r.dropReply}, target.Impossible},
		{faults{rotatePath: dropRequest}, target.Uncertain},
		{faults{rotatePath: r.dropReply}, target.Applied},
	} {
		c := r.claim(int64(generation))
		r.fail(step.faults)
		if err := r.target.Apply(t.Context(), c); err == nil || refusal.Code(err) != "" {
			t.Fatalf("fault %d: got %v, want an error that is no refusal", generation, err)
		}
		r.fail(nil)
		r.reopen()
		r.wantStatus(c, step.want)
		r.must(r.target.Apply(t.Context(), c))
		r.wantFalse(c)
		r.wantGeneration(int64(generation) + 1)
	}
}

func TestImpossibleHoldsWhenTheClockGoesBack(t *testing.T) {
	r := newRig(t, t.TempDir())
	c := r.claim(0)
	r.fail(faults{rotatePath: dropRequest})
	if r.target.Apply(t.Context(), c) == nil {
		t.Fatal("a dropped permit was applied")
	}
	r.fail(nil)
	r.advance(record.ManifestLife)
	r.wantStatus(c, target.Impossible)

	r.advance(-record.ManifestLife)
	r.reopen()
	if err := r.target.Apply(t.Context(), c); !errors.Is(err, errExpired) {
		t.Errorf("the late permit: %v", err)
	}
	r.wantStatus(c, target.Impossible)
	r.must(r.target.Apply(t.Context(), r.claim(0))) // only that permit was closed
}

type lostClaim struct{ memory }

var errLostClaim = errors.New("another process holds the claim")

func (lostClaim) Save(context.Context, string, string, secret.Value) error { return errLostClaim }

func TestNoPermitIsSentUnlessTheOldKeyIsSealed(t *testing.T) {
	r := newRig(t, t.TempDir())
	c := r.claim(0)
	c.Progress = lostClaim{}
	if err := r.target.Apply(t.Context(), c); !errors.Is(err, errLostClaim) {
		t.Errorf("got %v", err)
	}
	r.wantGeneration(0)
}

func TestEachReadbackCanBeFalse(t *testing.T) {
	r := newRig(t, t.TempDir())
	c := r.claim(0)
	old, err := r.client.Acquire(t.Context(), 0)
	r.must(err)
	c.Progress = memory{oldKeySealed: old}
	r.wantFalse(c, record.OldKeyDenied, record.NewKeyBusiness, record.OldConsumerDenied)

	r.must(r.target.Apply(t.Context(), c))
	current, err := r.client.Acquire(t.Context(), 1)
	r.must(err)
	for _, m := range []memory{{}, {oldKeySealed: {}}, {oldKeySealed: current}} {
		r.wantFalse(target.Claim{Manifest: c.Manifest, Progress: m}, record.OldKeyDenied)
	}
	r.wantFalse(target.Claim{Manifest: c.Manifest, Progress: c.Progress, DecoyKey: current}, record.DecoyKeyDenied)

	// Each of these origins gives one caller one wrong answer.
	oldConsumer := r.client.callers.consumer(0)
	for _, wrong := range []struct {
		check  string
		bearer secret.Value
		status int
		reply  any
	}{
		{record.OldKeyDenied, old, http.StatusUnauthorized, web.ErrToken},
		{record.OldKeyDenied, old, http.StatusOK, ErrKeyRejected},
		{record.OldKeyDenied, old, http.StatusUnauthorized, old.Reveal()},
		{record.DecoyKeyDenied, c.DecoyKey, http.StatusForbidden, ErrConsumerFenced},
		{record.OldConsumerDenied, oldConsumer, http.StatusOK, acquisitionReply{apiKey{current}}},
		{record.OldConsumerDenied, oldConsumer, http.StatusUnauthorized, ErrKeyRejected},
		{record.NewKeyBusiness, current, http.StatusServiceUnavailable, web.ErrUnavailable},
		{record.NewKeyBusiness, current, http.StatusOK, Order{OrderID, Quantity, 0}},
		{record.NewKeyBusiness, current, http.StatusOK, Order{OrderID, 19, 1}},
		{record.NewKeyBusiness, current, http.StatusOK, Order{"another-order", Quantity, 1}},
	} {
		fault := func(w http.ResponseWriter, req *http.Request) {
			if web.Bearer(req).Equal(wrong.bearer) {
				web.Send(w, wrong.status, canon.JSON(wrong.reply))
				return
			}
			r.origin.Load().ServeHTTP(w, req)
		}
		r.fail(faults{orderPath: fault, acquirePath: fault})
		r.wantFalse(c, wrong.check)
	}
}

func TestARandomKeyIsCalledAControl(t *testing.T) {
	r := newRig(t, t.TempDir())
	c := r.claim(0)
	r.must(r.target.Apply(t.Context(), c))
	if findings := r.wantFalse(c); strings.Contains(findings, "control") {
		t.Errorf("with a decoy's credential:\n%s", findings)
	}
	c.DecoyKey = secret.Value{}
	if findings := r.wantFalse(c); !strings.Contains(findings, "control") {
		t.Errorf("without one:\n%s", findings)
	}
}

func TestSilenceIsNoDenial(t *testing.T) {
	everywhere := func(h http.HandlerFunc) faults { return faults{orderPath: h, acquirePath: h, lookupPath: h} }
	for name, silence := range map[string]func(*rig) (cause func(error) bool){
		"hangs up": func(r *rig) func(error) bool {
			r.fail(everywhere(dropRequest))
			return func(err error) bool { return err != nil }
		},
		"slow": func(r *rig) func(error) bool {
			r.fail(everywhere(stall))
			r.client.Timeout = 20 * time.Millisecond
			return func(err error) bool { return errors.Is(err, context.DeadlineExceeded) }
		},
		"wrong CA": func(r *rig) func(error) bool {
			other, err := certs.OpenAuthority(t.TempDir(), time.Now)
			r.must(err)
			r.client.httpClient, err = web.ClientTrusting(other.CAFile())
			r.must(err)
			return func(err error) bool { return errors.As(err, new(x509.UnknownAuthorityError)) }
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, t.TempDir())
			c := r.claim(0)
			r.must(r.target.Apply(t.Context(), c))
			cause := silence(r)
			r.must(r.target.Check(t.Context(), nil))
			if _, err := r.client.Order(t.Context(), secret.Token()); !cause(err) || refusal.Code(err) != "" {
				t.Errorf("order: %v", err)
			}
			if landing, err := r.target.Lookup(t.Context(), r.claim(1)); err == nil || landing != target.Uncertain {
				t.Errorf("lookup with nothing sealed: %d, %v", landing, err)
			}
			r.wantFalse(c, record.Rotate.Readbacks()...)
		})
	}
}

func TestNewClientRefuses(t *testing.T) {
	r := newRig(t, t.TempDir())
	if _, err := NewClient(strings.Replace(r.server.URL, "https", "http", 1), r.server.Client(), r.dir); err == nil {
		t.Error("plain HTTP was accepted")
	}
	if _, err := NewClient(r.server.URL, r.server.Client(), t.TempDir()); err == nil {
		t.Error("a directory with no consumers' key was accepted")
	}
}
