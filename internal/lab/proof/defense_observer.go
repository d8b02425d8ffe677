package proof

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/dungeonq/dungeonq/internal/audit/observer"
	"github.com/dungeonq/dungeonq/internal/audit/world"
	"github.com/dungeonq/dungeonq/internal/base/canon"
	"github.com/dungeonq/dungeonq/internal/base/refusal"
	"github.com/dungeonq/dungeonq/internal/base/secret"
	"github.com/dungeonq/dungeonq/internal/base/web"
	"github.com/dungeonq/dungeonq/internal/lab"
	"github.com/dungeonq/dungeonq/internal/lab/drive"
)

// checkObserversReplayTheWorld expects the lab's own Observer to agree with the world's
// history. That alone would also be true of an Observer that agrees with anything. So
// the check then starts new Observers, which must accept the true history and refuse an altered one.
func (d *defenseProof) checkObserversReplayTheWorld(ctx context.Context) error {
	bundle, err := d.worldBundle(ctx)
	if err != nil {
		return err
	}
	history, err := world.Verify(bundle)
	if err != nil {
		return fmt.Errorf("verify the world's history: %w", err)
	}
	events := history.Events
	if len(events) == 0 || len(events) != d.latestView.revision {
		return fmt.Errorf("the world has %d events after %d steps", len(events), d.latestView.revision)
	}

	report, err := d.waitForLabObserver(ctx)
	if err != nil {
		return err
	}
	if err := expectAgreement("the lab's Observer", report, events); err != nil {
		return err
	}

	start := history.States[0]
	report, err = d.runNewObserver(ctx, start, events)
	if err != nil {
		return err
	}
	if err := expectAgreement("a new Observer", report, events); err != nil {
		return err
	}
	_, err = d.runNewObserver(ctx, start, withLastEventAltered(events))
	return expectRefusal("an altered copy", err, observer.ErrMismatch.Code)
}

// waitForLabObserver returns the report of the lab's Observer, once that has caught up or has found a problem.
func (d *defenseProof) waitForLabObserver(ctx context.Context) (observer.Report, error) {
	type observerList struct {
		Observers []observer.Status `json:"observers"`
	}
	var status observer.Status
	err := waitFor(ctx, "the lab's Observer to catch up", func() (bool, error) {
		list, err := drive.Get[observerList](ctx, d.lab.desk.Client, "/observers")
		if err != nil {
			return false, err
		}
		if len(list.Observers) == 0 {
			return false, nil
		}
		status = list.Observers[0]
		return status.Lag == 0 || status.Problem != "", nil
	})
	return status.Report, err
}

func expectAgreement(who string, report observer.Report, events []world.Event) error {
	last := events[len(events)-1]
	if report.Problem != "" || report.Events != int64(len(events)) || report.LastDigest != last.Digest {
		return fmt.Errorf("%s disagrees with the world's %d events: %+v", who, len(events), report)
	}
	return nil
}

// withLastEventAltered returns a copy of the history in which the last step failed. It
// recomputes that event's digest, so the hash chain is intact and only a replay can find the change.
func withLastEventAltered(events []world.Event) []world.Event {
	altered := slices.Clone(events)
	last := &altered[len(altered)-1]
	last.Observation.Outcome = world.Blocked
	last.Observation.Reward = nil
	last.Digest = "" // An event's digest does not cover itself.
	last.Digest = canon.Digest(last)
	return altered
}

// runNewObserver serves the events on a loopback port, and runs a real Observer
// process against them, with an empty store. If it refuses them, the error is its refusal.
func (d *defenseProof) runNewObserver(ctx context.Context, start *world.State, events []world.Event) (observer.Report, error) {
	dataDir, err := os.MkdirTemp(d.tempDir, "observer-")
	if err != nil {
		return observer.Report{}, fmt.Errorf("create a directory for an Observer: %w", err)
	}
	checkpoint, err := drive.Get[jsontext.Value](ctx, d.lab.desk.Client, "/checkpoint")
	if err != nil {
		return observer.Report{}, fmt.Errorf("read the lab's checkpoint: %w", err)
	}
	token := secret.Token()
	url, stop, err := lab.Serve(ctx, observerFeed(start, events, checkpoint, token))
	if err != nil {
		return observer.Report{}, fmt.Errorf("serve a feed for an Observer: %w", err)
	}
	defer stop()

	cmd := d.opts.Command("observer", "--json", "--once", "--url", url, "--data-dir", dataDir)
	cmd.Env = append(cmd.Environ(), "DUNGEONQ_TOKEN="+token.Reveal())
	output, err := runForOutput(ctx, cmd)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() == 1 {
		if refused, ok := refusal.Parse(output); ok {
			return observer.Report{}, refused
		}
	}
	if err != nil {
		return observer.Report{}, fmt.Errorf("run an Observer: %w", err)
	}
	var report observer.Report
	if err := json.Unmarshal(output, &report); err != nil {
		return observer.Report{}, fmt.Errorf("decode an Observer's report: %w", err)
	}
	return report, nil
}

// observerFeed stands in for the routes of the desk that an Observer uses. A lab's
// world is small enough for one page, so each route has one fixed reply.
func observerFeed(start *world.State, events []world.Event, checkpoint []byte, token secret.Value) http.Handler {
	packDigest := start.Map.Digest()
	var feed observer.Feed
	for i, event := range events {
		feed.Steps = append(feed.Steps, observer.Step{
			Position: int64(i + 1), WorldID: start.WorldID, Epoch: start.Epoch, Pack: packDigest, Event: canon.JSON(event),
		})
	}
	replies := map[string][]byte{
		"/api/v1/observer/feed?after=0":        canon.JSON(feed),
		"/api/v1/observer/packs/" + packDigest: start.Map.Bytes(),
		"/api/v1/observer/checkpoint?from=0":   checkpoint,
		"/api/v1/observer/report":              []byte("{}"),
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		reply, known := replies[r.URL.RequestURI()]
		if !known || !web.Bearer(r).Equal(token) {
			web.NotFound(w, r)
			return
		}
		web.Send(w, http.StatusOK, reply)
	})
}

// runForOutput runs cmd and returns its standard output, even if it fails. It kills the command if ctx ends.
func runForOutput(ctx context.Context, cmd *exec.Cmd) ([]byte, error) {
	var output bytes.Buffer
	cmd.Stdout = &output
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	stopWatching := context.AfterFunc(ctx, func() {
		_ = cmd.Process.Kill() // This fails only if the process has already exited.
	})
	defer stopWatching()
	err := cmd.Wait()
	return output.Bytes(), err
}
