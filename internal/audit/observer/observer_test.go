package observer

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"errors"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/dungeonq/dungeonq/internal/audit/journal"
	"github.com/dungeonq/dungeonq/internal/audit/record"
	"github.com/dungeonq/dungeonq/internal/audit/world"
	"github.com/dungeonq/dungeonq/internal/base/canon"
	"github.com/dungeonq/dungeonq/internal/base/database"
	"github.com/dungeonq/dungeonq/internal/base/testkit"
	"github.com/dungeonq/dungeonq/internal/base/web"
)

var (
	serverKey = ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	otherKey  = ed25519.NewKeyFromSeed(bytes.Repeat([]byte{1}, ed25519.SeedSize))
	campaign  = must(world.Campaign(1, world.MinDepth, nil))
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// A fakeServer answers an Observer from memory, in the Observer's own goroutine.
type fakeServer struct {
	key    ed25519.PrivateKey
	origin string
	log    []string
	state  *world.State
	steps  []Step
	pack   []byte

	refusals []error // answered, one each, to the next requests
	reports  []Report
	onReport func()
}

func newFakeServer() *fakeServer {
	s := &fakeServer{
		key: serverKey, origin: "dungeonq/i/log", state: must(world.New(campaign, "w", "e")), pack: campaign.Bytes(), onReport: func() {},
	}
	s.step()
	s.step()
	return s
}

func (s *fakeServer) step() {
	state, event, err := s.state.Step(world.Command{Type: world.Inspect})
	s.state = must(state, err)
	s.log = append(s.log, event.Digest)
	s.steps = append(s.steps, Step{
		Position: int64(len(s.log)), WorldID: "w", Epoch: "e", Pack: campaign.Digest(), Event: canon.JSON(event),
	})
}

func (s *fakeServer) update(from int64) Update {
	var stored []tlog.Hash
	reader := tlog.HashReaderFunc(func(indexes []int64) (hashes []tlog.Hash, _ error) {
		for _, i := range indexes {
			hashes = append(hashes, stored[i])
		}
		return hashes, nil
	})
	for i, entry := range s.log {
		stored = append(stored, must(tlog.StoredHashes(int64(i), []byte(entry), reader))...)
	}
	size := int64(len(s.log))
	checkpoint := must(record.SignCheckpoint(s.key, s.origin, size, must(tlog.TreeHash(size, reader))))
	update := Update{Checkpoint: checkpoint.Note, Key: record.Publish(s.key.Public().(ed25519.PublicKey))}
	if 0 < from && from < size {
		update.Proof = must(tlog.ProveTree(size, from, reader))
	}
	return update
}

func (s *fakeServer) RoundTrip(r *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	number := func(name string) int64 { return must(strconv.ParseInt(r.URL.Query().Get(name), 10, 64)) }
	switch {
	case len(s.refusals) > 0:
		web.Refuse(w, s.refusals[0])
		s.refusals = s.refusals[1:]
	case r.URL.Path == "/observer/checkpoint":
		web.Send(w, http.StatusOK, canon.JSON(s.update(number("from"))))
	case r.URL.Path == "/observer/feed":
		steps := slices.DeleteFunc(slices.Clone(s.steps), func(step Step) bool { return step.Position <= number("after") })
		web.Send(w, http.StatusOK, canon.JSON(Feed{Steps: steps}))
	case r.URL.Path == "/observer/report":
		var report Report
		must(0, json.UnmarshalRead(r.Body, &report))
		s.reports = append(s.reports, report)
		s.onReport()
	default:
		web.Send(w, http.StatusOK, s.pack)
	}
	return w.Result(), nil
}

func (s *fakeServer) open(t *testing.T, dir string, key ed25519.PublicKey) *Observer {
	return must(Open(t.Context(), dir, web.Client{HTTP: &http.Client{Transport: s}, URL: "https://127.0.0.1"}, key))
}

// catchUp starts an Observer afresh each time, so that it knows only what it saved.
func (s *fakeServer) catchUp(t *testing.T, dir string, key ed25519.PublicKey) (Report, error) {
	o := s.open(t, dir, key)
	defer o.Close()
	return o.CatchUp(t.Context())
}

func TestAnObserverResumesFromWhatItSaved(t *testing.T) {
	server, dir := newFakeServer(), t.TempDir()
	must(server.catchUp(t, dir, nil))
	server.step()
	report := must(server.catchUp(t, dir, nil))
	if report.Size != 3 || report.Events != 3 || report.LastDigest != server.state.EventHead || server.reports[1] != report {
		t.Errorf("got %+v, and the server got %+v", report, server.reports)
	}
}

func TestEachMismatchIsReportedAndNotAcknowledged(t *testing.T) {
	for says, misbehave := range map[string]func(*fakeServer){
		"Rollback":             func(s *fakeServer) { s.log = s.log[:1] },
		"Fork":                 func(s *fakeServer) { s.log[0] = "rewritten" },
		"was replaced by":      func(s *fakeServer) { s.origin += "2" },
		"is not signed by":     func(s *fakeServer) { s.key = otherKey },
		"cannot prove its log": func(s *fakeServer) { s.refusals = []error{journal.ErrAltered} },
		"does not replay":      func(s *fakeServer) { s.steps[2].Event = s.steps[1].Event },
		"match its digest":     func(s *fakeServer) { s.pack = must(world.Campaign(2, world.MinDepth, nil)).Bytes() },
		"invalid id or epoch":  func(s *fakeServer) { s.steps[2].WorldID = "not an id" },
	} {
		server, dir := newFakeServer(), t.TempDir()
		must(server.catchUp(t, dir, nil))
		server.step()
		misbehave(server)
		_, err := server.catchUp(t, dir, nil)
		last := server.reports[len(server.reports)-1]
		if !errors.Is(err, ErrMismatch) || !strings.Contains(last.Problem, says) || last.Events != 2 {
			t.Errorf("got %v and reported %+v, want a mismatch that says %q", err, last, says)
		}
	}
}

func TestAGivenKeyOverridesTheServersAndARefusedReportHidesNothing(t *testing.T) {
	_, err := newFakeServer().catchUp(t, t.TempDir(), otherKey.Public().(ed25519.PublicKey))
	if !errors.Is(err, ErrMismatch) {
		t.Errorf("with another key, got %v", err)
	}
	server := newFakeServer()
	server.refusals = []error{journal.ErrAltered, web.ErrUnavailable}
	if _, err := server.catchUp(t, t.TempDir(), nil); !errors.Is(err, ErrMismatch) {
		t.Errorf("when the report was refused, got %v", err)
	}
}

func TestFollowOutlastsAnOutageButNotARefusedTokenOrAMismatch(t *testing.T) {
	server := newFakeServer()
	o := server.open(t, t.TempDir(), nil)
	defer o.Close()
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	server.refusals = []error{web.ErrUnavailable}
	server.onReport = stop
	if err := o.Follow(ctx); err != nil || server.reports[0].Events != 2 {
		t.Errorf("after an outage, got %v and %+v", err, server.reports)
	}
	server.refusals = []error{web.ErrToken}
	if err := o.Follow(t.Context()); !errors.Is(err, web.ErrToken) {
		t.Errorf("with a refused token, got %v", err)
	}
	server.log = server.log[:1]
	if err := o.Follow(t.Context()); !errors.Is(err, ErrMismatch) {
		t.Errorf("after a rollback, got %v", err)
	}
}

func TestTheServerKeepsEachObserversLastReport(t *testing.T) {
	now := time.UnixMilli(1_000_000)
	db := testkit.DB(t, func() time.Time { return now })
	testkit.Write(t, db, func(tx *database.Tx) {
		Receive(tx, "kept", Report{Events: 1})
		Receive(tx, "kept", Report{Events: 2, Problem: strings.Repeat("x", 1000)})
		Receive(tx, "forgotten", Report{})
		Forget(tx, "forgotten")
	})
	all := must(Statuses(db.Read(t.Context()), now.Add(3*heartbeat)))
	if len(all) != 1 || all[0].Name != "kept" || all[0].Events != 2 || len(all[0].Problem) != 500 || all[0].Silent {
		t.Fatalf("got %+v", all)
	}
	if later := must(Statuses(db.Read(t.Context()), now.Add(3*heartbeat+time.Second))); !later[0].Silent {
		t.Error("an Observer that missed three heartbeats is not shown as silent")
	}
}
