// Package observer checks a server from outside. An Observer is a separate process with its own
// database. It keeps the server's latest checkpoint, so that it notices if the log is rolled back
// or rewritten, and it replays every world event.
//
// The Observer polls the server, so one that is slow or dead costs the server nothing.
package observer

import (
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/dungeonq/dungeonq/internal/audit/record"
	"github.com/dungeonq/dungeonq/internal/audit/world"
	"github.com/dungeonq/dungeonq/internal/base/database"
	"github.com/dungeonq/dungeonq/internal/base/loop"
	"github.com/dungeonq/dungeonq/internal/base/refusal"
	"github.com/dungeonq/dungeonq/internal/base/web"
)

const (
	pollInterval = 200 * time.Millisecond
	heartbeat    = 20 * time.Second // the longest that a following Observer goes without reporting
)

// ErrMismatch means that the server's record contradicts itself, or what the Observer saw earlier.
var ErrMismatch = refusal.New(refusal.Failed, "OBSERVER_MISMATCH", "The server's record failed the Observer's checks.")

// An Observer follows one server. It is not safe for concurrent use.
type Observer struct {
	db     *database.DB
	server web.Client
	report Report // its progress so far

	packs  map[string]*world.Map   // a cache, by digest
	worlds map[string]*world.State // a cache, by id, of states that have been saved

	sent   Report // the last report that the server accepted
	sentAt time.Time
}

// Open returns the Observer whose database is in dir. The server's URL ends in /api/v1.
//
// The server's checkpoints must be signed by key. If key is nil, the Observer uses the one
// that it has stored, or else trusts the first that the server shows.
func Open(ctx context.Context, dir string, server web.Client, key ed25519.PublicKey) (*Observer, error) {
	db, err := openStore(ctx, dir)
	if err != nil {
		return nil, fmt.Errorf("open the Observer's database: %w", err)
	}
	report, err := loadProgress(db.Read(ctx))
	if err != nil {
		return nil, errors.Join(fmt.Errorf("read the Observer's progress: %w", err), db.Close())
	}
	if key != nil {
		report.Key = record.Publish(key).PublicKey
	}
	return &Observer{db: db, server: server, report: report, packs: map[string]*world.Map{}, worlds: map[string]*world.State{}}, nil
}

// Close closes the Observer's database.
func (o *Observer) Close() error { return o.db.Close() }

// Follow keeps up with the server until ctx ends, the record has a mismatch, or the server
// refuses the token. After any other failure, such as an outage, it keeps trying.
func (o *Observer) Follow(ctx context.Context) error {
	return loop.Job{Name: "follow the server", Every: pollInterval, Round: func(ctx context.Context) error {
		err := o.followOnce(ctx)
		if errors.Is(err, ErrMismatch) || errors.Is(err, web.ErrToken) {
			return loop.Fatal(err)
		}
		return err
	}}.Run(ctx)
}

// followOnce checks the latest checkpoint and one page of the feed. It returns [loop.ErrMore] if more pages are waiting.
func (o *Observer) followOnce(ctx context.Context) error {
	if err := o.updateCheckpoint(ctx); err != nil {
		return o.reportIfMismatch(ctx, err)
	}
	more, err := o.replayPage(ctx)
	if err != nil {
		return o.reportIfMismatch(ctx, err)
	}
	if o.report != o.sent || time.Since(o.sentAt) > heartbeat {
		if err := o.send(ctx, o.report); err != nil {
			return err
		}
	}
	if more {
		return loop.ErrMore
	}
	return nil
}

// CatchUp checks everything that the server has now, and returns how far that is.
func (o *Observer) CatchUp(ctx context.Context) (Report, error) {
	if err := o.updateCheckpoint(ctx); err != nil {
		return o.report, o.reportIfMismatch(ctx, err)
	}
	for {
		more, err := o.replayPage(ctx)
		if err != nil {
			return o.report, o.reportIfMismatch(ctx, err)
		}
		if !more {
			return o.report, o.send(ctx, o.report)
		}
	}
}

// reportIfMismatch returns err, having told the server about it if it is a mismatch.
func (o *Observer) reportIfMismatch(ctx context.Context, err error) error {
	if errors.Is(err, ErrMismatch) {
		report := o.report
		report.Problem = web.PublicError(err).Message
		_ = o.send(ctx, report) // A server must not be able to hide a mismatch by refusing the report.
	}
	return err
}

func (o *Observer) send(ctx context.Context, report Report) error {
	if err := o.server.Do(ctx, http.MethodPost, "/observer/report", report, nil); err != nil {
		return fmt.Errorf("send the report: %w", err)
	}
	o.sent = report
	o.sentAt = time.Now()
	return nil
}
