package server

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/dungeonq/dungeonq/internal/base/loop"
	"github.com/dungeonq/dungeonq/internal/config"
	"github.com/dungeonq/dungeonq/internal/install"
)

// newPlan has a new directory, free ports, and an extra listener that answers "hello".
func newPlan(t *testing.T) Plan {
	t.Helper()
	c, err := config.Parse("dungeonq.yaml", []byte(`listen: {owner: "127.0.0.1:0", decoy: "127.0.0.1:0"}`))
	if err != nil {
		t.Fatal(err)
	}
	p, err := Live(install.Dir(filepath.Join(t.TempDir(), "data")), c, NewRegistry(), "true") // Its Observer exits at once.
	if err != nil {
		t.Fatal(err)
	}
	p.ExtraListeners = []ExtraListener{{
		Name: "extra", Listener: config.Listener{HostPort: "127.0.0.1:0", Setting: "--extra-port"},
		Handler: func(*Server) http.Handler {
			return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "hello") })
		},
	}}
	return p
}

func startServer(t *testing.T, p Plan) *Server {
	t.Helper()
	s, err := Start(t.Context(), p)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	return s
}

func TestARefusedExtraPortChangesNothing(t *testing.T) {
	t.Parallel()
	busy, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer busy.Close()
	p := newPlan(t)
	p.ExtraListeners[0].HostPort = busy.Addr().String()
	if _, err := Open(t.Context(), p); !errors.Is(err, config.ErrPort) || !strings.Contains(err.Error(), "--extra-port") {
		t.Errorf("got %v", err)
	}
	if _, err := os.Stat(string(p.Dir)); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("the directory was made: %v", err)
	}
}

func TestOnlyTheFirstStartCreatesAnInstallation(t *testing.T) {
	t.Parallel()
	p := newPlan(t)
	first := startServer(t, p)
	response, err := http.Get(first.ExtraEndpoint("extra", "/").URL)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if body, err := io.ReadAll(response.Body); string(body) != "hello" {
		t.Errorf("the extra listener answered %q, %v", body, err)
	}
	if _, err := Open(t.Context(), p); !errors.Is(err, install.ErrInUse) {
		t.Errorf("a second server in the directory gave %v", err)
	}
	first.Close()

	second := startServer(t, p)
	if first.Password.IsZero() || !second.Password.IsZero() || first.ID == "" || second.ID != first.ID {
		t.Errorf("the starts gave installations %q and %q, and passwords: %v and %v",
			first.ID, second.ID, !first.Password.IsZero(), !second.Password.IsZero())
	}
}

func TestAFatalErrorInAJobStopsEveryJobInReverseOrder(t *testing.T) {
	t.Parallel()
	s, err := Open(t.Context(), newPlan(t))
	if err != nil {
		t.Fatal(err)
	}
	var stopped []string
	for _, name := range []string{"first", "second"} {
		s.background(func(ctx context.Context) {
			<-ctx.Done()
			stopped = append(stopped, name)
		})
	}
	var rounds atomic.Int32
	<-s.every(time.Hour, "count", func(context.Context) error {
		rounds.Add(1)
		return errors.New("a passing failure")
	})
	errFatal := errors.New("a fatal failure")
	s.every(time.Hour, "fail", func(context.Context) error { return loop.Fatal(errFatal) })

	if err := s.Wait(t.Context()); !errors.Is(err, errFatal) {
		t.Errorf("Wait returned %v", err)
	}
	if rounds.Load() != 1 || !slices.Equal(stopped, []string{"second", "first"}) {
		t.Errorf("%d rounds ran, and the jobs stopped in the order %v", rounds.Load(), stopped)
	}
}
