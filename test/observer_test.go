package test

import (
	"fmt"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/dungeonq/dungeonq/internal/audit/observer"
	"github.com/dungeonq/dungeonq/internal/audit/record"
	"github.com/dungeonq/dungeonq/internal/base/testkit"
	"github.com/dungeonq/dungeonq/internal/lab/drive"
)

// A process is a line of ps.
type process struct {
	pid, parent, residentKB int
	state                   string
}

// processWhere returns a live process that matches, or the zero process.
func processWhere(t testing.TB, match func(process) bool) process {
	t.Helper()
	for line := range strings.Lines(string(must(exec.Command(testkit.Need(t, "ps"), "-Ao", "pid=,ppid=,rss=,stat=").Output())(t))) {
		var p process
		must(fmt.Sscan(line, &p.pid, &p.parent, &p.residentKB, &p.state))(t)
		if p.state[0] != 'Z' && match(p) {
			return p
		}
	}
	return process{}
}

// observerProcess waits for the server to have a child.
func (s *instance) observerProcess() (p process) {
	s.t.Helper()
	testkit.Eventually(s.t, "the Observer to start", func() bool {
		p = processWhere(s.t, func(p process) bool { return p.parent == s.PID() })
		return p.pid != 0
	})
	return p
}

func observerStatus(t testing.TB, o *drive.Owner) observer.Status {
	t.Helper()
	if all := must(drive.Get[map[string][]observer.Status](t.Context(), o.Client, "/observers"))(t)["observers"]; len(all) > 0 {
		return all[0]
	}
	return observer.Status{}
}

func TestObserverSupervision(t *testing.T) {
	t.Parallel()
	lab, steps := defenseLab(t), 0
	o := lab.owner()
	play := func() {
		t.Helper()
		for range 3 {
			lab.act(t, strconv.Itoa(steps), steps, inspect)
			steps++
		}
	}
	caughtUp := func() {
		t.Helper()
		testkit.Eventually(t, "the Observer to catch up", func() bool {
			s := observerStatus(t, o)
			return s.Events == int64(steps) && s.Lag == 0 && s.Problem == ""
		})
	}
	gone := func(pid int) {
		t.Helper()
		testkit.Eventually(t, "the Observer to end", func() bool {
			return processWhere(t, func(p process) bool { return p.pid == pid }).pid == 0
		})
	}
	play()
	caughtUp()

	first := lab.observerProcess().pid
	check(t, syscall.Kill(first, syscall.SIGSTOP))
	testkit.Eventually(t, "the Observer to stop", func() bool { return lab.observerProcess().state[0] == 'T' })
	play() // would never return, were the Actor made to wait for it
	if s := observerStatus(t, o); s.Lag != 3 {
		t.Errorf("a stopped Observer shows as %+v", s)
	}
	request := must(o.Requests(t.Context()))(t)[0] // nor does a rotation wait
	_, err := o.Move(t.Context(), request.ID, "apply")
	wantRefusal(t, err, "HUMAN_APPROVAL_REQUIRED")
	lab.approve(o, request)
	request = must(o.Move(t.Context(), request.ID, "apply"))(t)
	if request.State != record.Completed {
		t.Errorf("%+v", request)
	}
	check(t, syscall.Kill(first, syscall.SIGKILL))
	gone(first)
	play()
	caughtUp()

	second := lab.observerProcess().pid
	lab.Kill()
	gone(second)

	lab.start()
	o = lab.owner()
	play()
	caughtUp()
	third := lab.observerProcess().pid
	check(t, syscall.Kill(third, syscall.SIGSTOP))
	check(t, lab.Stop()) // does not hang on it
	gone(third)
}
