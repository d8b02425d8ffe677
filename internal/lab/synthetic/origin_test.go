package synthetic

import (
	"cmp"
	"crypto/ed25519"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/dungeonq/dungeonq/internal/audit/record"
	"github.com/dungeonq/dungeonq/internal/base/canon"
	"github.com/dungeonq/dungeonq/internal/base/refusal"
	"github.com/dungeonq/dungeonq/internal/base/secret"
	"github.com/dungeonq/dungeonq/internal/base/web"
)

func TestRotationSurvivesReopening(t *testing.T) {
	r, ctx := newRig(t, t.TempDir()), t.Context()
	old, err := r.client.Acquire(ctx, 0)
	r.must(err)
	r.reopen()
	if order, err := r.client.Order(ctx, old); err != nil || order != (Order{"synthetic-order-41", 7, 0}) {
		t.Fatalf("at first: %+v, %v", order, err)
	}
	p := r.permit(r.manifest(0))
	first, err := r.client.rotate(ctx, p)
	r.must(err)
	current, err := r.client.Acquire(ctx, 1)
	r.must(err)
	if len(old.Reveal()) != 43 || len(current.Reveal()) != 43 {
		t.Error("a key is not 43 characters")
	}

	r.reopen()
	r.advance(time.Hour)
	if again, err := r.client.rotate(ctx, p); err != nil || again != first {
		t.Errorf("the same permit gave %+v, %v; want %+v", again, err, first)
	}
	if order, err := r.client.Order(ctx, current); err != nil || order != (Order{"synthetic-order-41", 7, 1}) {
		t.Errorf("new key: %+v, %v", order, err)
	}
	if _, err := r.client.Order(ctx, old); refusal.Code(err) != "KEY_REJECTED" {
		t.Errorf("old key: %v", err)
	}
	if _, err := r.client.Acquire(ctx, 0); refusal.Code(err) != "CONSUMER_FENCED" {
		t.Errorf("old consumer: %v", err)
	}
	if strings.Contains(fmt.Sprintf("%+v %#v", r.origin.Load(), r.origin.Load()), current.Reveal()) {
		t.Error("printing an origin shows its key")
	}
}

func TestRefusals(t *testing.T) {
	r := newRig(t, t.TempDir())
	ids, none, good := r.client.callers, secret.Value{}, r.manifest(0)
	signed := func(change func(*record.Manifest)) string {
		m := good
		change(&m)
		return string(canon.JSON(r.permit(m)))
	}
	signedBy := func(key ed25519.PrivateKey, version string, m record.Manifest) string {
		signature, err := record.Sign(key, version, m)
		r.must(err)
		return string(canon.JSON(permit{good, signature}))
	}
	_, stranger, err := ed25519.GenerateKey(nil)
	r.must(err)
	for _, c := range []struct {
		name, route string
		bearer      secret.Value
		body        string
		want        *refusal.Error
	}{
		{"no key", "GET " + orderPath, none, "", ErrKeyRejected},
		{"random key", "GET " + orderPath, secret.Token(), "", ErrKeyRejected},
		{"identity as key", "GET " + orderPath, ids.consumer(0), "", ErrKeyRejected},
		{"no identity", "POST " + acquirePath, none, `{"consumer":0}`, web.ErrToken},
		{"another's identity", "POST " + acquirePath, ids.consumer(1), `{"consumer":0}`, web.ErrToken},
		{"later consumer", "POST " + acquirePath, ids.consumer(1), `{"consumer":1}`, errConsumerEarly},
		{"negative consumer", "POST " + acquirePath, ids.consumer(-1), `{"consumer":-1}`, errEnvelope},
		{"missing field", "POST " + acquirePath, ids.consumer(0), `{}`, errEnvelope},
		{"unknown field", "POST " + acquirePath, ids.consumer(0), `{"consumer":0,"x":1}`, errEnvelope},
		{"not JSON", "POST " + rotatePath, none, `rotate`, errEnvelope},
		{"oversized", "POST " + rotatePath, none, strings.Repeat(" ", maxBody+1), web.ErrTooLarge},
		{"unsigned", "POST " + rotatePath, none, string(canon.JSON(permit{Manifest: good})), errSignature},
		{"another signer", "POST " + rotatePath, none, signedBy(stranger, permitVersion, good), errSignature},
		{"another format", "POST " + rotatePath, none, signedBy(r.key, record.ReceiptVersion, good), errSignature},
		{"another manifest", "POST " + rotatePath, none, signedBy(r.key, permitVersion, r.manifest(0)), errSignature},
		{"another version", "POST " + rotatePath, none, signed(func(m *record.Manifest) { m.SchemaVersion += "0" }), errScope},
		{"another target", "POST " + rotatePath, none, signed(func(m *record.Manifest) { m.Target = "billing" }), errScope},
		{"another effect", "POST " + rotatePath, none, signed(func(m *record.Manifest) { m.Effect = "ISOLATE" }), errScope},
		{"two effects", "POST " + rotatePath, none, signed(func(m *record.Manifest) { m.MaxEffects = 2 }), errScope},
		{"another generation", "POST " + rotatePath, none, signed(func(m *record.Manifest) { m.ExpectedGeneration = 1 }), errGeneration},
		{"just expired", "POST " + rotatePath, none, signed(func(m *record.Manifest) { m.ExpiresAt = r.clock.Load() }), errExpired},
		{"too long-lived", "POST " + rotatePath, none, signed(func(m *record.Manifest) {
			m.ExpiresAt += time.Hour.Milliseconds()
		}), errExpired},
		{"consumer's lookup", "POST " +
			lookupPath, ids.consumer(0), string(canon.JSON(lookup{ManifestDigest: good.Digest()})), web.ErrToken},
		{"malformed digest", "POST " + lookupPath, ids.reconciler(), string(canon.JSON(lookup{ManifestDigest: "x"})), errEnvelope},
		{"wrong method", "GET " + rotatePath, none, "", web.ErrNotFound},
	} {
		method, path, _ := strings.Cut(c.route, " ")
		_, err := call[receipt](t.Context(), r.client, method, path, c.bearer, []byte(c.body))
		if got, ok := errors.AsType[*refusal.Error](err); !ok || got.Code != c.want.Code || got.Class != c.want.Class {
			t.Errorf("%s: got %v, want %v", c.name, err, c.want)
		}
	}
	r.wantGeneration(0)
	_, err = r.client.rotate(t.Context(), r.permit(good))
	r.must(err)
	if _, err := call[receipt](t.Context(), r.client, http.MethodPost, rotatePath,
		none, canon.JSON(permit{Manifest: good})); !errors.Is(err, errSignature) {
		t.Errorf("an unsigned replay: %v", err)
	}
}

func TestOtherSitesAreRefused(t *testing.T) {
	r := newRig(t, t.TempDir())
	for want, change := range map[*refusal.Error]func(*http.Request){
		web.ErrHost:      func(req *http.Request) { req.Host = "example.com" },
		web.ErrCrossSite: func(req *http.Request) { req.Header.Set("Origin", "https://example.com") },
	} {
		r.fail(faults{generationPath: func(w http.ResponseWriter, req *http.Request) {
			change(req)
			r.origin.Load().ServeHTTP(w, req)
		}})
		if _, err := r.client.Generation(t.Context()); !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
	}
}

func TestConcurrentPermitsRotateOnce(t *testing.T) {
	for name, c := range map[string]struct{ distinct, honoured int }{"identical": {1, 50}, "rival": {50, 1}} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, t.TempDir())
			var permits []permit
			for range c.distinct {
				permits = append(permits, r.permit(r.manifest(0)))
			}
			var wg sync.WaitGroup
			receipts := make(chan receipt, 50)
			for i := range 50 {
				wg.Go(func() {
					r.advance(time.Millisecond) // a second rotation would show in its receipt
					if got, err := r.client.rotate(t.Context(), permits[i%c.distinct]); err == nil {
						receipts <- got
					} else if !errors.Is(err, errGeneration) {
						t.Error(err)
					}
				})
			}
			wg.Wait()
			close(receipts)
			if len(receipts) != c.honoured {
				t.Fatalf("%d permits were honoured, want %d", len(receipts), c.honoured)
			}
			first := <-receipts
			for got := range receipts {
				if got != first {
					t.Errorf("two receipts: %+v and %+v", first, got)
				}
			}
			r.wantGeneration(1)
		})
	}
}

func TestNothingIsPromisedUnlessItIsStored(t *testing.T) {
	r := newRig(t, t.TempDir())
	p := r.permit(r.manifest(0))
	r.must(os.RemoveAll(r.dir))
	if _, err := r.client.rotate(t.Context(), p); !errors.Is(err, web.ErrUnavailable) {
		t.Errorf("rotate: %v", err)
	}
	r.wantGeneration(0)
	r.advance(time.Hour)
	if _, err := r.client.lookup(t.Context(), p.Manifest); !errors.Is(err, web.ErrUnavailable) {
		t.Errorf("lookup: %v", err)
	}
}

func TestOpenOriginNeverStartsOver(t *testing.T) {
	r := newRig(t, t.TempDir())
	r.must(r.target.Apply(t.Context(), r.claim(0)))
	r.must(os.Remove(identitiesPath(r.dir))) // as a crash between the two files leaves it
	r.reopen()
	r.wantGeneration(1)
	for _, harm := range []func(string) error{func(path string) error { return os.Truncate(path, 80) }, os.Remove} {
		r.must(harm(statePath(r.dir)))
		if _, err := r.open(Name); err == nil || !strings.Contains(err.Error(), "origin.json") {
			t.Errorf("got %v, want an error that names the store", err)
		}
	}
	if _, err := OpenOrigin(t.TempDir(), nil, time.Now, Name); err == nil {
		t.Error("an origin opened with no permit key")
	}
}

// Whatever the order of permits, lookups, restarts and clock changes, a lookup
// tells the truth, and never means never.
func TestLookupsStayTrue(t *testing.T) {
	root := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		dir, err := os.MkdirTemp(root, "")
		if err != nil {
			t.Fatal(err)
		}
		r := newRig(t, dir)
		manifests := rapid.SampledFrom([]record.Manifest{r.manifest(0), r.manifest(0), r.manifest(1), r.manifest(2)})
		start, generation := r.clock.Load(), int64(0)
		settled := map[record.Manifest]outcome{}
		t.Repeat(map[string]func(*rapid.T){
			"restart": func(*rapid.T) { r.reopen() },
			"clock": func(t *rapid.T) {
				r.clock.Store(start)
				r.advance(rapid.SampledFrom([]time.Duration{
					0, record.ManifestLife - time.Millisecond, record.ManifestLife, -time.Hour,
				}).Draw(t, "offset"))
			},
			"permit": func(t *rapid.T) {
				m := manifests.Draw(t, "manifest")
				if settled[m] == "" && m.ExpectedGeneration == generation && !m.Expired(r.now()) {
					settled[m] = landed
					generation++
				}
				if _, err := r.client.rotate(t.Context(), r.permit(m)); (err == nil) != (settled[m] == landed) {
					t.Fatalf("a permit settled as %q got %v", settled[m], err)
				}
				r.wantGeneration(generation)
			},
			"lookup": func(t *rapid.T) {
				m := manifests.Draw(t, "manifest")
				if settled[m] == "" && (m.ExpectedGeneration < generation || r.clock.Load() >= m.ExpiresAt) {
					settled[m] = never
				}
				if got, err := r.client.lookup(t.Context(), m); err != nil || got.Outcome != cmp.Or(settled[m], notYet) {
					t.Fatalf("a permit settled as %q was looked up as %+v, %v", settled[m], got, err)
				}
			},
		})
	})
}
