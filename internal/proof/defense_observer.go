package proof

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/dungeonq/dungeonq/internal/canon"
	"github.com/dungeonq/dungeonq/internal/drive"
	"github.com/dungeonq/dungeonq/internal/lab"
	"github.com/dungeonq/dungeonq/internal/observer"
	"github.com/dungeonq/dungeonq/internal/record"
	"github.com/dungeonq/dungeonq/internal/secret"
	"github.com/dungeonq/dungeonq/internal/web"
	"github.com/dungeonq/dungeonq/internal/world"
)

// observed waits for the lab's own Observer, and then shows a new one the true
// history and an altered copy.
func (d *defense) observed(ctx context.Context) error {
	bundle, err := d.bundle(ctx)
	if err != nil {
		return err
	}
	v, err := world.Verify(bundle)
	if err != nil {
		return err
	}
	if n := len(v.Events); n == 0 || n != d.scene.revision {
		return fmt.Errorf("the world has %d events after %d steps", n, d.scene.revision)
	}
	agrees := func(who string, r observer.Report) error {
		return expect(r.Problem == "" && r.Events == int64(len(v.Events)) && r.LastDigest == v.Events[len(v.Events)-1].Digest,
			"%s disagrees with the world's %d events: %+v", who, len(v.Events), r)
	}
	var status observer.Status
	if err := await(ctx, "the lab's Observer", func() (bool, error) {
		list, err := drive.Get[struct {
			Observers []observer.Status `json:"observers"`
		}](ctx, d.lab.owner.Client, "/observers")
		if len(list.Observers) == 0 {
			return false, err
		}
		status = list.Observers[0]
		return status.Lag == 0 || status.Problem != "", err
	}); err != nil {
		return err
	}
	if err := agrees("the lab's Observer", status.Report); err != nil {
		return err
	}
	report, err := d.observe(ctx, v.States[0], v.Events)
	if err := cmp.Or(err, agrees("a new Observer", report)); err != nil {
		return err
	}
	_, err = d.observe(ctx, v.States[0], altered(v.Events))
	return refused("an altered copy", err, observer.ErrMismatch)
}

// altered denies the last success, and hashes that event afresh: its chain
// holds, so only a replay can tell.
func altered(events []world.Event) []world.Event {
	events = slices.Clone(events)
	last := &events[len(events)-1]
	last.Observation.Outcome = world.Blocked
	last.Observation.Reward = nil
	last.Digest = ""
	last.Digest = canon.Digest(last)
	return events
}

// observe runs a real Observer, with an empty store, on a loopback feed of these events.
func (d *defense) observe(ctx context.Context, start *world.State, events []world.Event) (report observer.Report, err error) {
	dir, err := os.MkdirTemp(d.scratch, "observer-")
	if err != nil {
		return report, err
	}
	checkpoint, err := drive.Get[jsontext.Value](ctx, d.lab.owner.Client, "/checkpoint")
	if err != nil {
		return report, err
	}
	token := secret.Token()
	url, stop, err := lab.Serve(ctx, feedOf(start, events, checkpoint, token))
	if err != nil {
		return report, err
	}
	defer stop()
	cmd := d.Command("observer", "--json", "--once", "--url", url, "--data-dir", dir)
	cmd.Env = append(cmd.Environ(), "DUNGEONQ_TOKEN="+token.Reveal())
	out, err := output(ctx, cmd)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() == 1 {
		if refusal, ok := record.ParseRefusal(out); ok {
			return report, refusal
		}
	}
	if err != nil {
		return report, fmt.Errorf("run an Observer: %w", err)
	}
	return report, json.Unmarshal(out, &report)
}

// feedOf is the desk, as far as an Observer knows it. One page holds any world.
func feedOf(start *world.State, events []world.Event, checkpoint []byte, token secret.Value) http.Handler {
	var feed observer.Feed
	for i, e := range events {
		feed.Steps = append(feed.Steps, observer.Step{
			Position: int64(i + 1), WorldID: start.WorldID, Epoch: start.Epoch, Pack: start.Map.Digest(), Event: canon.JSON(e),
		})
	}
	replies := map[string][]byte{
		"/api/v1/observer/feed?after=0":                canon.JSON(feed),
		"/api/v1/observer/packs/" + start.Map.Digest(): start.Map.Bytes(),
		"/api/v1/observer/checkpoint?from=0":           checkpoint,
		"/api/v1/observer/report":                      []byte("{}"),
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if reply := replies[r.URL.RequestURI()]; reply != nil && web.Bearer(r).Equal(token) {
			web.Send(w, http.StatusOK, reply)
		} else {
			web.NotFound(w, r)
		}
	})
}
