package govern

import (
	"time"

	"github.com/dungeonq/dungeonq/internal/canon"
	"github.com/dungeonq/dungeonq/internal/journal"
	"github.com/dungeonq/dungeonq/internal/record"
	"github.com/dungeonq/dungeonq/internal/store"
)

// request is a request's row.
type request struct {
	record.Request
	lease       string
	leasedUntil int64
	endedAt     int64 // when its claim reached an outcome; 0 if that was under database schema 1
}

const selectRequest = `SELECT body, lease, leased_until, ended_at FROM request `

func (r *request) columns() []any {
	return []any{store.JSON(&r.Request), &r.lease, &r.leasedUntil, &r.endedAt}
}

func load(r store.Reader, id string) (*request, error) {
	req, err := store.One(r, (*request).columns, selectRequest+`WHERE id = $1`, id)
	return &req, store.Or(err, ErrUnknown)
}

const isUnclaimed = `state IN ('AWAITING_HUMAN', 'APPROVED', 'EXPIRED')`

func unclaimed(tx *store.Tx, where string, args ...any) []request {
	all, err := store.All(tx, (*request).columns, selectRequest+`WHERE `+isUnclaimed+` AND `+where+` ORDER BY sequence`, args...)
	tx.Fail(err)
	return all
}

// lapsed reports whether time has run out on a request that is not yet marked expired.
func (r *request) lapsed(now time.Time) bool {
	return (r.State == record.AwaitingHuman || r.State == record.Approved) && r.Manifest.Expired(now)
}

// expire makes a lapse permanent, so that a clock put back revives nothing.
func (r *request) expire(tx *store.Tx) {
	if r.lapsed(tx.Now) {
		r.move(tx, record.Expired, record.RotationExpired, "", "")
	}
}

// shown returns the request as it stands at now.
func (r *request) shown(now time.Time) record.Request {
	shown := r.Request
	if r.lapsed(now) {
		shown.State = record.Expired
	}
	return shown
}

// move is the one place where a request changes: it swaps the row from the
// state that was read, and journals the step.
func (r *request) move(tx *store.Tx, to record.State, kind, by, note string) int64 {
	from := r.State
	r.State, r.Note = to, note
	tx.Swap(`UPDATE request SET state = $1, expires_at = $2, body = $3, lease = $4, leased_until = $5 WHERE id = $6 AND state = $7`,
		string(to), r.Manifest.ExpiresAt, string(canon.JSON(r.Request)), r.lease, r.leasedUntil, r.ID, string(from))
	return r.journal(tx, kind, by, note)
}

// journal records something about the request, with what a verifier needs of that kind of event.
func (r *request) journal(tx *store.Tx, kind, by, note string) int64 {
	d := r.details(by, note)
	switch kind {
	case record.RotationRequested, record.RotationRefreshed:
		d.Manifest = &r.Manifest
	case record.RotationApproved:
		d.Approval = &r.Approvals[len(r.Approvals)-1]
	case record.RotationResult:
		d.Checks = r.Checks
		if r.Receipt != nil {
			d.ReceiptDigest, d.Receipt = canon.Digest(r.Receipt), r.Receipt
		}
	}
	return journal.Append(tx, journal.Fact{Kind: kind, Subject: r.ID, Incident: r.IncidentID, Details: d})
}

func (r *request) details(by, note string) record.RequestDetails {
	return record.RequestDetails{
		RequestID: r.ID, IncidentID: r.IncidentID, ManifestDigest: r.ManifestDigest, State: r.State, By: by, Note: note,
	}
}

// Get returns one request as it stands at now.
func Get(r store.Reader, id string, now time.Time) (record.Request, error) {
	req, err := load(r, id)
	return req.shown(now), err
}

// List returns a page of requests: an incident's, or all if incident is empty.
func List(r store.Reader, incident string, page store.Page, now time.Time) ([]record.Request, error) {
	before, limit := page.Bounds()
	query, args := `WHERE sequence < $1`, []any{before, limit}
	if incident != "" {
		query, args = query+` AND incident = $3`, append(args, incident)
	}
	return list(r, now, query+` ORDER BY sequence DESC LIMIT $2`, args...)
}

// Unfinished returns the newest 50 requests that are not over.
func Unfinished(r store.Reader, now time.Time) ([]record.Request, error) {
	return list(r, now, `WHERE state IN ('AWAITING_HUMAN', 'APPROVED', 'EXPIRED', 'CLAIMED', 'UNKNOWN') ORDER BY sequence DESC LIMIT 50`)
}

func list(r store.Reader, now time.Time, query string, args ...any) ([]record.Request, error) {
	var list []record.Request
	err := store.Each(r, (*request).columns, func(req request) error {
		list = append(list, req.shown(now))
		return nil
	}, selectRequest+query, args...)
	return list, err
}
