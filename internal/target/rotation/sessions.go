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
	if err := r.mark(ctx, endingSessions, string(canon.JSON(sweep{sessions, last}))); err != nil {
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
		if standby, _ := r.isStandby(ctx, i, r.next, min(r.Patience, 5*time.Second)); !standby {
			continue
		}
		if err := r.Service.(Host).Clear(ctx, i, r.next); err != nil {
			failure = errors.Join(failure, fmt.Errorf("end the sessions at %s: %w", route, err))
		} else {
			failure = errors.Join(failure, r.mark(ctx, standbyCleared+route, ""))
		}
	}
	return failure
}

func (t *Target) isStandby(ctx context.Context, route int, s secret.Value, wait time.Duration) (standby bool, _ error) {
	host, ok := t.Service.(Host)
	if !ok || route == 0 {
		return false, nil
	}
	err := retry(ctx, wait, func() (err error) {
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
func (r *reading) sessions(ctx context.Context, next secret.Value, oldWorks bool) {
	var swept sweep
	listed, _ := r.marked(endingSessions)
	_, proven := r.marked(secretProven)
	_ = json.Unmarshal([]byte(listed), &swept) // there may have been none
	var err error
	if oldWorks && swept.Last { // someone has put it back
		swept.Last = false
		err = r.mark(ctx, endingSessions, string(canon.JSON(swept)))
	}
	err = cmp.Or(err, r.survivors(ctx, swept), unless(proven, errResume))
	r.saw(record.OldConsumerDenied, err, "Every earlier session is gone (%d)", len(swept.Sessions))
	if _, holds := r.Service.(Host); holds && proven {
		for route := range r.Service.Routes() {
			r.route(ctx, route, next)
		}
	}
}

// route reads back the sessions that came in one way.
func (r *reading) route(ctx context.Context, route int, next secret.Value) {
	name := r.Service.Routes()[route]
	// This queries through the route. One that is broken would drop our session, and not an idle one.
	standby, err := r.isStandby(ctx, route, next, 0)
	if standby {
		_, cleared := r.marked(standbyCleared + name)
		r.saw(record.OldConsumerDenied, unless(cleared, errResume), "The sessions of the standby %s were ended", name)
		if !cleared {
			return
		}
	}
	var fate string
	if err == nil {
		fate, err = r.fate(ctx, route, next)
	}
	if fate == noRoom {
		r.Findings = append(r.Findings, "No session of our own could be held at "+name+", since the connection limit was reached.")
		return
	}
	r.saw(record.OldConsumerDenied, err, "A session of our own, opened beforehand at %s, fails its next query", name)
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
