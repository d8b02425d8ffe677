package rotation

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/dungeonq/dungeonq/internal/canon"
	"github.com/dungeonq/dungeonq/internal/record"
	"github.com/dungeonq/dungeonq/internal/secret"
)

// How secretProven notes the fate of our own session.
const (
	ownEnded    = "ended"
	ownSurvived = "survived"
)

func (r *run) hold(ctx context.Context, s secret.Value) {
	if host, ok := r.Service.(Host); ok && r.gone == nil {
		r.gone, _ = host.Hold(ctx, s) // the secret may no longer work
	}
}

func (r *run) release() string {
	gone := r.gone
	r.gone = nil
	if gone == nil {
		return ""
	} else if gone() {
		return ownEnded
	}
	return ownSurvived
}

// A sweep is the sessions that were open at one moment, and so were ended.
type sweep struct {
	Sessions []string `json:"sessions"`
	// Last means that the old secret was already refused, so that no later session can have used it.
	Last bool `json:"last"`
}

func (r *run) endSessions(ctx context.Context) error {
	last := errors.Is(r.Service.SignIn(ctx, 0, r.old), ErrDenied)
	sessions, err := r.Service.Sessions(ctx)
	if err != nil {
		return fmt.Errorf("list the sessions: %w", err)
	}
	if err := r.memory.Remember(ctx, endingSessions, secret.New(string(canon.JSON(sweep{sessions, last})))); err != nil {
		return err
	}
	if err := r.Service.End(ctx, sessions); err != nil {
		return fmt.Errorf("end the sessions %s: %w", some(sessions), err)
	}
	return retry(ctx, 5*time.Second, func() error { return r.ended(ctx, sessions) })
}

// clearStandbys ends the sessions of each route that has its own, once the new secret has reached it.
func (r *run) clearStandbys(ctx context.Context) error {
	var failure error
	for i, route := range r.Service.Routes() {
		// The readback reports a route that the new secret has not reached.
		if standby, _ := r.isStandby(ctx, i, r.next); !standby {
			continue
		}
		if err := r.Service.(Host).Clear(ctx, i, r.next); err != nil {
			failure = errors.Join(failure, fmt.Errorf("end the sessions at %s: %w", route, err))
		} else {
			failure = errors.Join(failure, r.memory.Remember(ctx, standbyCleared+route, secret.Value{}))
		}
	}
	return failure
}

func (t *Target) isStandby(ctx context.Context, route int, s secret.Value) (standby bool, _ error) {
	host, ok := t.Service.(Host)
	if !ok || route == 0 {
		return false, nil
	}
	err := retry(ctx, time.Second, func() (err error) {
		standby, err = host.Standby(ctx, route, s)
		return err
	})
	return standby, err
}

// ended names those of sessions that are still open.
func (t *Target) ended(ctx context.Context, sessions []string) error {
	open, err := t.Service.Sessions(ctx)
	if open = slices.DeleteFunc(open, func(id string) bool { return !slices.Contains(sessions, id) }); len(open) > 0 {
		return fmt.Errorf("earlier sessions are still open: %s", some(open))
	}
	return err
}

func some(ids []string) string {
	if len(ids) > 20 {
		return fmt.Sprintf("%s and %d more", strings.Join(ids[:20], ", "), len(ids)-20)
	}
	return strings.Join(ids, ", ")
}

var errResume = errors.New("that step did not finish; resume it")

// sessions runs after the old secret has been tried, so that none can slip in between.
func (r *reading) sessions(ctx context.Context, next secret.Value) {
	var swept sweep
	listed, _ := r.memory.Recall(endingSessions)
	own, proven := r.memory.Recall(secretProven)
	_ = json.Unmarshal([]byte(listed.Reveal()), &swept) // there may have been none
	err := cmp.Or(r.survivors(ctx, swept), unless(proven, errResume))
	r.saw(record.OldConsumerDenied, err, "Every earlier session is gone (%d)", len(swept.Sessions))
	if _, holds := r.Service.(Host); holds && proven {
		r.saw(record.OldConsumerDenied, unless(own.Reveal() == ownEnded, errors.New("it was not seen to end")),
			"A session of our own, opened before they were ended, fails its next query")
	}
	for i, route := range r.Service.Routes() {
		switch standby, err := r.isStandby(ctx, i, next); {
		case err != nil:
			r.saw(record.OldConsumerDenied, err, "No session is left at %s", route)
		case standby:
			_, cleared := r.memory.Recall(standbyCleared + route)
			r.saw(record.OldConsumerDenied, unless(cleared, errResume), "The sessions of the standby %s were ended", route)
		case i > 0:
			r.Findings = append(r.Findings, "Not covered: a client idling inside a pooler at "+route+
				" has no session on the server. Only restarting the pooler ends it.")
		}
	}
}

// survivors names the open sessions that may have used the old secret.
func (r *reading) survivors(ctx context.Context, swept sweep) error {
	if swept.Last {
		return r.ended(ctx, swept.Sessions)
	}
	open, err := r.Service.Sessions(ctx)
	if len(open) > 0 {
		return fmt.Errorf("these may have used the old secret, so resume to end them: %s", some(open))
	}
	return err
}

func unless(held bool, fault error) error {
	if held {
		return nil
	}
	return fault
}
