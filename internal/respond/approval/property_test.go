package approval

import (
	"flag"
	"os"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/dungeonq/dungeonq/internal/audit/record"
	"github.com/dungeonq/dungeonq/internal/base/database"
	"github.com/dungeonq/dungeonq/internal/base/refusal"
)

// Each run makes a database, so there are few unless more are asked for.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{"CHECKS": "10", "STEPS": "60", "SEED": "1"} {
		if os.Getenv("RAPID_"+name) == "" {
			_ = flag.Set("rapid."+strings.ToLower(name), value) // the names and values are fixed
		}
	}
	m.Run()
}

func TestNoEffectWithoutApprovalAndEveryEffectIsCounted(outer *testing.T) {
	outer.Parallel()
	rapid.Check(outer, func(t *rapid.T) {
		r := newRig(outer)
		r.t = t
		ids, consent := []string{r.proposed().ID}, map[string]bool{} // by manifest digest
		step := func(moves ...int) func(*rapid.T) {
			return func(t *rapid.T) {
				q, err := r.get(record.Request{ID: ids[len(ids)-1-rapid.IntRange(0, min(len(ids)-1, 2)).Draw(t, "age")]})
				r.must(err)
				for _, move := range moves {
					orders := r.ordersSent()
					after, err := r.actions()[move](q)
					if err != nil && refusal.Code(err) == "" {
						t.Fatal(err)
					}
					if r.ordersSent() > orders && (move != 1 || !consent[q.ManifestDigest] || q.Manifest.Expired(r.clock.Now())) {
						t.Fatalf("move %d sent an order for %+v", move, q)
					}
					if err == nil { // one approval buys one claim, and any other move ends it
						consent[q.ManifestDigest] = move == 0
					}
					q = after
				}
			}
		}
		// counts returns how many requests are in each state.
		counts := func() map[record.State]int64 {
			all, err := List(r.db.Read(r.ctx), "", database.Page{Limit: 500}, r.clock.Now())
			r.must(err)
			n := map[record.State]int64{}
			for _, q := range all {
				n[q.State]++
			}
			return n
		}
		t.Repeat(map[string]func(*rapid.T){
			"propose": func(*rapid.T) { ids = append(ids, r.proposed().ID) },
			"approve": step(0), "apply": step(1), "approve and apply": step(0, 1),
			"refresh": step(2), "deny": step(3), "reconcile": step(4),
			"fault": func(t *rapid.T) {
				r.fake.setFault(fault(rapid.IntRange(int(healthy), int(downAfterReply)).Draw(t, "fault")))
			},
			"clock": func(t *rapid.T) {
				r.clock.Move(time.Duration(rapid.IntRange(-3, 6).Draw(t, "minutes")) * time.Minute)
			},
			"approve and apply late": func(t *rapid.T) { step(0)(t); r.clock.Move(record.ManifestLife); step(1)(t) },
			"restart":                func(*rapid.T) { r.Service = r.start("here", 1) },
			"": func(t *rapid.T) {
				n := counts()
				origin, _ := r.fake.counts()
				if counted := r.storedGeneration(); counted != n[record.Completed] ||
					origin < counted || origin > counted+n[record.Unknown] || n[record.Unknown] > 1 {
					t.Fatalf("the service is at %d, counted as %d, with %v", origin, counted, n)
				}
			},
		})
		r.fake.setFault(healthy)
		r.clock.Move(24 * time.Hour)
		for _, id := range ids {
			_, _ = r.reconcile(record.Request{ID: id}) // refused unless it is unknown
		}
		n := counts()
		r.wantEffects(n[record.Completed], r.ordersSent())
		if n[record.Unknown] > 0 {
			t.Fatalf("still unknown: %v", n)
		}
	})
}
