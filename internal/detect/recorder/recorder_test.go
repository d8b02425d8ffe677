package recorder

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/dungeonq/dungeonq/internal/audit/journal"
	"github.com/dungeonq/dungeonq/internal/audit/record"
	"github.com/dungeonq/dungeonq/internal/audit/world"
	"github.com/dungeonq/dungeonq/internal/base/canon"
	"github.com/dungeonq/dungeonq/internal/base/database"
	"github.com/dungeonq/dungeonq/internal/base/testkit"
	"github.com/dungeonq/dungeonq/internal/base/web"
	"github.com/dungeonq/dungeonq/internal/detect/alert"
	"github.com/dungeonq/dungeonq/internal/detect/decoy"
	"github.com/dungeonq/dungeonq/internal/detect/incident"
	"github.com/dungeonq/dungeonq/internal/edge"
	"github.com/dungeonq/dungeonq/internal/edge/maze"
	"github.com/dungeonq/dungeonq/internal/edge/theme"
)

var contact = edge.Interaction{Origin: edge.Origin{Protocol: "mcp", Source: "192.0.2.1"}, Significance: edge.Contact, Outcome: record.OK}

func changeFrom(revision int) edge.Interaction {
	in := contact
	change := &edge.Change{Key: fmt.Sprint(revision), Event: []byte("{}")}
	in.State = &edge.StateUse{Change: change}
	for range revision {
		in.State.BasedOn = in.State.BasedOn.After(change)
	}
	return in
}

// A fixture is a recorder with one alert channel.
type fixture struct {
	*Recorder
	t *testing.T
	r database.Reader
}

func newFixture(t *testing.T, policy incident.Policy) *fixture {
	db := testkit.DB(t, time.Now)
	testkit.Write(t, db, func(tx *database.Tx) {
		journal.Install(tx, journal.Installation{ID: "installation-1"})
		alert.Register(tx, []alert.Channel{{Name: "chat"}}, "")
	})
	proposeNothing := func(*database.Tx, string, []string) []string { return nil }
	return &fixture{New(db, incident.NewTracker(policy, alert.NewOutbox(db), proposeNothing)), t, db.Read(t.Context())}
}

// must returns a function that gives the value, or fails the test with the error.
func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

// plant adds a decoy with two credentials, whose lookup ids are its name and its name with "-user".
func (f *fixture) plant(name string) *edge.Decoy {
	layout := must(world.Campaign(1, 2, theme.Hypotheses))(f.t)
	testkit.Write(f.t, f.db, func(tx *database.Tx) {
		credentials := []decoy.Credential{{Lookup: name, Kind: "mcp"}, {Lookup: name + "-user", Kind: "sql", Verifier: "verifier"}}
		decoy.Plant(tx, "test", decoy.Decoy{Name: name, Kind: "mcp", Theme: "orders", AlertOnConnect: true}, credentials, layout)
	})
	return must(f.Find(f.t.Context(), name))(f.t)
}

func (f *fixture) recordEach(d *edge.Decoy, interactions ...edge.Interaction) {
	f.t.Helper()
	for _, in := range interactions {
		if err := f.Record(d, in); err != nil {
			f.t.Fatal(err)
		}
	}
}

func (f *fixture) stored(d *edge.Decoy) decoy.Decoy { return must(decoy.Get(f.r, d.ID))(f.t) }

// wantCounts checks the decoy's open incident, and that its counts agree with the log.
func (f *fixture) wantCounts(d *edge.Decoy, calls, dropped int64) {
	f.t.Helper()
	i := must(incident.Get(f.r, f.stored(d).Incident))(f.t)
	logged := must(database.Value[int64](f.r, `SELECT count(*) FROM entry WHERE scope = $1 AND stream = 'call'`, i.ID))(f.t)
	if i.Calls != calls || i.Dropped != dropped || logged != calls-dropped {
		f.t.Errorf("%d calls, %d dropped and %d logged; want %d calls and %d dropped", i.Calls, i.Dropped, logged, calls, dropped)
	}
}

func (f *fixture) wantAlerts(want ...alert.Topic) {
	f.t.Helper()
	var got []alert.Topic
	for _, delivery := range slices.Backward(must(alert.List(f.r, database.Page{}))(f.t)) {
		got = append(got, delivery.Topic)
	}
	if !slices.Equal(got, want) {
		f.t.Errorf("the alerts are %v; want %v", got, want)
	}
}

func TestTheLogGetsTheIncidentThenTheChangeThenTheCall(t *testing.T) {
	f := newFixture(t, incident.Defaults)
	d := f.plant("wiki")
	f.recordEach(d, changeFrom(0))
	streams := must(database.All(f.r, database.Column[string],
		`SELECT stream FROM entry WHERE scope = $1 ORDER BY position`, f.stored(d).Incident))(t)
	if !slices.Equal(streams, []string{"event", "world", "call"}) || f.stored(d).Revision != 1 {
		t.Errorf("the incident holds %v, and the revision is %d", streams, f.stored(d).Revision)
	}
	f.wantAlerts(alert.Contact)
}

func TestOnlyAContactOpensAnIncidentAndOnlyAnAttemptJoinsIt(t *testing.T) {
	f := newFixture(t, incident.Defaults)
	d := f.plant("wiki")
	f.recordEach(d, edge.Interaction{Significance: edge.Harmless},
		edge.Interaction{Significance: edge.Connection, Origin: edge.Origin{IsTest: true}})
	f.wantAlerts()
	others := []edge.Interaction{{Significance: edge.Harmless}, {Significance: edge.Connection}, {Significance: edge.Attempt}}
	f.recordEach(d, others...)
	f.wantAlerts(alert.Connection)
	f.recordEach(d, contact)
	f.recordEach(d, others...)
	f.wantAlerts(alert.Connection, alert.Contact)
	f.wantCounts(d, 2, 0)
	if n := f.stored(d).Connections; n != 7 {
		t.Errorf("%d calls are outside the incident; want 7", n)
	}
}

func TestOneIDIsStoredOnce(t *testing.T) {
	f := newFixture(t, incident.Defaults)
	d := f.plant("wiki")
	first, second := changeFrom(0), changeFrom(1)
	first.ID, second.ID = NewCallID(), NewCallID()
	f.recordEach(d, first, first)
	f.wantCounts(d, 1, 0)
	testkit.Write(t, f.db, func(tx *database.Tx) {
		for _, in := range []edge.Interaction{second, first, second} {
			tx.Fail(f.RecordIn(tx, d.ID, in))
		}
	})
	f.wantCounts(d, 2, 0)
	if revision := f.stored(d).Revision; revision != 2 {
		t.Errorf("the revision is %d; want 2", revision)
	}
}

func TestAStaleInteractionOrARevokedDecoyWritesNothing(t *testing.T) {
	f := newFixture(t, incident.Defaults)
	d := f.plant("wiki")
	wantRefused := func(in edge.Interaction, want error) {
		t.Helper()
		size := must(journal.Size(f.r))(t)
		err := f.Record(d, in)
		after := f.stored(d)
		if !errors.Is(err, want) || must(journal.Size(f.r))(t) != size ||
			after.Incidents != 0 || after.Connections != 0 || after.Revision != 0 {
			t.Errorf("got %v, and the decoy is %+v; want %v", err, after, want)
		}
	}
	read := contact
	read.State = &edge.StateUse{BasedOn: edge.Version{Head: "of a history that was lost"}, MustBeLatest: true}
	wantRefused(read, edge.ErrStale)
	wantRefused(changeFrom(1), edge.ErrStale)
	testkit.Write(t, f.db, func(tx *database.Tx) {
		_, err := decoy.Revoke(tx, "test", d.ID)
		tx.Fail(err)
	})
	wantRefused(changeFrom(0), web.ErrToken)
	f.wantAlerts()
	for _, lookup := range []string{"wiki-user", "unknown", "", "\x00\xff", strings.Repeat("a", 1000)} {
		if _, err := f.Find(t.Context(), lookup); !errors.Is(err, web.ErrToken) {
			t.Errorf("finding %.20q gave %v", lookup, err)
		}
	}
}

func TestSeveralCredentialsLeadToOneIncident(t *testing.T) {
	f := newFixture(t, incident.Defaults)
	byToken, byUser := f.plant("wiki"), must(f.Find(t.Context(), "wiki-user"))(t)
	if byUser.ID != byToken.ID || byUser.Kind != "sql" || byUser.Verifier != "verifier" {
		t.Fatalf("found %+v", byUser)
	}
	f.recordEach(byToken, contact)
	f.recordEach(byUser, contact)
	f.wantCounts(byToken, 2, 0)
	f.wantAlerts(alert.Contact)
}

func TestStoredTextIsBoundedAndValid(t *testing.T) {
	f := newFixture(t, incident.Defaults)
	d, long := f.plant("wiki"), "\x00\xff"+strings.Repeat("é", 2000)
	f.recordEach(d, edge.Interaction{
		Origin: edge.Origin{Source: long, Client: long}, Significance: edge.Contact, Operation: long, Arguments: long, Summary: long,
	})
	c := must(incident.Calls(f.r, f.stored(d).Incident, database.Page{}))(t)[0]
	lengths := []int{len(c.Source), len(c.Client), len(c.Tool), len(c.Arguments), len(c.Summary)}
	if !slices.Equal(lengths, []int{MaxName, MaxName, MaxName, MaxArguments, MaxSummary}) ||
		!strings.HasPrefix(c.Arguments, "\ufffd\ufffdé") {
		t.Errorf("the lengths are %v, and the arguments begin %.10q", lengths, c.Arguments)
	}
}

func TestAFullLogStillStoresTheFirstCallsOfALaterIncident(t *testing.T) {
	f := newFixture(t, incident.Policy{RemindEvery: time.Hour, CallsPerIncident: 25, Calls: 25})
	flooded, later := f.plant("flooded"), f.plant("later")
	f.recordEach(flooded, slices.Repeat([]edge.Interaction{contact}, 28)...)
	f.wantCounts(flooded, 28, 3)
	f.recordEach(later, slices.Repeat([]edge.Interaction{contact}, 22)...)
	f.wantCounts(later, 22, 2)
	f.wantAlerts(alert.Contact, alert.Quota, alert.Contact, alert.Quota)
	for d, setting := range map[*edge.Decoy]string{flooded: "limits.callsPerIncident", later: "limits.calls"} {
		alerts := must(alert.ForIncident(f.r, f.stored(d).Incident))(t)
		if !slices.Contains(alerts[1].Facts, alert.Fact{Label: "Quota", Value: setting}) {
			t.Errorf("the alert says %v; want %s", alerts[1].Facts, setting)
		}
	}

	// Outside an incident nothing is reserved, but a self-test is always stored.
	f.recordEach(later, edge.Interaction{Significance: edge.Harmless},
		edge.Interaction{Significance: edge.Harmless, Origin: edge.Origin{IsTest: true}})
	if calls := must(incident.Calls(f.r, later.ID, database.Page{}))(t); len(calls) != 1 || calls[0].Via != "test" {
		t.Errorf("stored %+v outside the incident", calls)
	}
	if n := must(journal.StoredCalls(f.r))(t); n != 46 {
		t.Errorf("the log counts %d calls; want 46", n)
	}
}

func TestAFloodIsCountedAndDoesNotCrowdOutAnotherDecoy(t *testing.T) {
	f := newFixture(t, incident.Defaults)
	flooded, other := f.plant("flooded"), f.plant("other")
	var waiting, finished sync.WaitGroup
	release := make(chan struct{})
	waiting.Add(maxWaiting)
	for range maxWaiting {
		finished.Go(func() {
			_ = f.withinLimit(flooded.ID, func() error {
				waiting.Done()
				<-release
				return nil
			})
		})
	}
	waiting.Wait()
	for range 3 {
		if err := f.Record(flooded, contact); !errors.Is(err, database.ErrBusy) {
			t.Errorf("got %v; want it to be refused for load", err)
		}
	}
	errOther := f.Record(other, contact)
	close(release)
	finished.Wait()
	if errOther != nil {
		t.Fatal(errOther)
	}
	f.recordEach(flooded, contact)
	calls := must(incident.Calls(f.r, flooded.ID, database.Page{}))(t)
	if len(calls) != 1 || calls[0].Tool != "(overload)" || calls[0].Arguments != `{"requests":3}` || f.Shed() != 3 {
		t.Errorf("logged %+v, and counted %d", calls, f.Shed())
	}
}

// inspector is a workspace in which every command is the world's "inspect", so that a step is valid at any revision.
type inspector struct{ *theme.Workspace }

func (inspector) Command(*world.State, []byte) (world.Command, error) {
	return world.Command{Type: world.Inspect}, nil
}

func TestManyActorsInTwoProcessesMakeOneWorldWithNoGaps(t *testing.T) {
	const actors, steps = 8, 20
	f := newFixture(t, incident.Defaults)
	d := f.plant("wiki")
	behaviours := map[string]edge.Behaviour{"orders": maze.New(inspector{theme.Planted(theme.BuiltIn()[0], "installation-1")})}
	gateways := []*edge.Gateway{edge.NewGateway(f, behaviours, nil), edge.NewGateway(New(f.db, f.tracker), behaviours, nil)}
	var all sync.WaitGroup
	var winners sync.Map // the request id that was told it took each step
	for actor := range actors {
		req := must(gateways[actor%2].Authenticate(t.Context(), edge.Credential{Lookup: "wiki"}, contact.Origin, ""))(t)
		all.Go(func() {
			for revision := range steps {
				id := fmt.Sprint(revision, "-", actor/4) // Half of the actors send the same request.
				arguments := fmt.Appendf(nil, `{"requestId":%q,"expectedRevision":%d,"command":{}}`, id, revision)
				_, err := req.Perform(edge.Call{Operation: "orders_step", Arguments: arguments})
				if errors.Is(err, maze.ErrConflict) {
					continue
				}
				if winner, _ := winners.LoadOrStore(revision, id); err != nil || winner != id {
					t.Errorf("request %s got %v, and %s took the step", id, err, winner)
				}
			}
		})
	}
	all.Wait()
	verified := must(world.Verify(canon.JSON(must(f.stored(d).Bundle(f.r))(t))))(t)
	if len(verified.Events) != steps {
		t.Errorf("the world has %d steps; want %d", len(verified.Events), steps)
	}
	f.wantCounts(d, actors*steps, 0)
	f.wantAlerts(alert.Contact)
	must(journal.CheckChain(f.r))(t)
}
