package test

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/dungeonq/dungeonq/internal/drive"
	"github.com/dungeonq/dungeonq/internal/incident"
	"github.com/dungeonq/dungeonq/internal/record"
	"github.com/dungeonq/dungeonq/internal/testkit"
)

// scaled chooses between the quick and the long mode.
func scaled(quick, long int) int {
	if os.Getenv("DUNGEONQ_LONG") != "" {
		return long
	}
	return quick
}

func (s *running) viewed() bool {
	a, err := s.try("POST", s.MCP.URL, toolCall("orders_workspace", "{}"))
	return err == nil && strings.Contains(a.body, "workspaceId")
}

func TestKillsUnderLoadLoseNothing(t *testing.T) {
	t.Parallel()
	s := serve(t, practice+"limits: {callsPerIncident: 100000000}")
	random := rand.New(rand.NewPCG(1, 2))
	token := s.plant("ci").Token
	s.use()
	var acknowledged atomic.Int64
	approved := map[string]bool{}
	for kill := range scaled(10, 1000) {
		o := s.owner()
		r, err := drive.Post[record.Request](t.Context(), o.Client, "/requests", form{"target": "db"})
		approved[r.ID] = err == nil && kill%3 > 0
		if approved[r.ID] {
			s.approve(o, r)
		}
		var load sync.WaitGroup
		for range 4 {
			load.Go(func() {
				for s.viewed() {
					acknowledged.Add(1)
				}
			})
		}
		load.Go(func() { _, _ = o.Move(t.Context(), r.ID, "apply") })
		time.Sleep(time.Duration(random.IntN(40_000)) * time.Microsecond)
		s.Kill()
		load.Wait()
		s.start()
		s.MCP.Token = token
		_, _ = s.owner().Move(t.Context(), r.ID, "deny") // if it was not claimed
	}
	o, completed := s.owner(), int64(0)
	for id := range approved {
		var r record.Request
		testkit.Eventually(t, "recovery", func() bool {
			r, _ = drive.Get[record.Request](t.Context(), o.Client, "/requests/"+id)
			return r.State != record.Claimed
		})
		if r.State == record.Completed {
			completed++
			if !approved[id] {
				t.Errorf("%s was never approved", id)
			}
		}
	}
	generation := must(o.Targets(t.Context()))(t)[0].Generation
	calls := onlyIncident(t, o).Calls
	t.Logf("%d calls acknowledged, %d stored; %d effects", acknowledged.Load(), calls, completed)
	if generation != completed || calls <= acknowledged.Load() {
		t.Errorf("generation %d", generation)
	}
	// The origin refuses a permit for any generation but its own.
	r := must(drive.Post[record.Request](t.Context(), o.Client, "/requests", form{"target": "db"}))(t)
	s.approve(o, r)
	if must(o.Move(t.Context(), r.ID, "apply"))(t).State != record.Completed {
		t.Error("the origin had another number of effects")
	}
	testkit.Run(t, "verify", s.export()).Want(t, 0)
}

// outage wants a call refused while the database is away, and served again with no repair.
func outage(t *testing.T, s *running, begin, end func()) {
	t.Helper()
	s.use()
	o := s.owner()
	before := onlyIncident(t, o).Calls
	begin()
	if s.viewed() {
		t.Error("a call was served that could not be stored")
	}
	end()
	testkit.Eventually(t, "recovery", s.viewed)
	var incidents []incident.Incident
	testkit.Eventually(t, "the desk", func() bool { // for a second, the pool may still hand out a dead connection
		incidents, _ = o.Incidents(t.Context())
		return len(incidents) == 1
	})
	if after := incidents[0].Calls; after != before+1 {
		t.Errorf("%d calls became %d", before, after)
	}
	testkit.Run(t, "verify", s.export()).Want(t, 0)
}

func TestADiskThatTakesNoMore(t *testing.T) {
	t.Parallel()
	prlimit := testkit.Need(t, "prlimit")
	s := launch(t, "serve", "--data-dir", configured(t, freePorts))
	s.plant("ci")
	limit := func(size string) func() {
		return func() {
			testkit.Finish(t, exec.Command(prlimit, fmt.Sprint("--pid=", s.PID()), "--fsize="+size+":")).Want(t, 0)
		}
	}
	outage(t, s, limit("1"), limit("unlimited"))
}

func TestADatabaseRestartAndACutConnection(t *testing.T) {
	t.Parallel()
	c := testkit.Postgres(t, "postgres")
	s := launch(t, "serve", "--data-dir", configured(t, freePorts+"database: "+c.URL("root")))
	s.plant("ci")
	outage(t, s, c.Stop, c.Start)
	c.SQL(`SELECT pg_terminate_backend(pid, 1000) FROM pg_stat_activity WHERE application_name LIKE 'dungeonq%%'`)
	testkit.Eventually(t, "recovery", s.viewed)
	s.host("doctor").Want(t, 0, "PostgreSQL answers")
}

func TestOversizedDeepAndSlowInputIsRefused(t *testing.T) {
	t.Parallel()
	s := serve(t, "")
	s.plant("ci")
	slow := must(net.Dial("tcp", must(url.Parse(s.MCP.URL))(t).Host))(t)
	defer slow.Close()
	fmt.Fprint(slow, "POST /mcp HTTP/1.1\r\nHost: ")
	for range 20 {
		for _, arguments := range []string{
			`"` + strings.Repeat("x", 16<<20) + `"`, `{"a":` + strings.Repeat("[", 2000) + strings.Repeat("]", 2000) + "}",
		} {
			if a, err := s.try("POST", s.MCP.URL, toolCall("orders_workspace", arguments)); err == nil &&
				strings.Contains(a.body, "workspaceId") {
				t.Fatalf("%.20s was served", arguments)
			}
		}
	}
	check(t, slow.SetDeadline(time.Now().Add(time.Minute)))
	if _, err := io.ReadAll(slow); errors.Is(err, os.ErrDeadlineExceeded) || !s.viewed() {
		t.Errorf("the slow request was kept, or the decoy is down: %v", err)
	}
}
