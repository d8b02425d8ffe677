// Package observer is a second pair of eyes: a separate process, with its own
// store, that recomputes what the server says happened and witnesses its
// checkpoints. It pulls, so being
// slow or dead costs the server nothing.
package observer

import (
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/dungeonq/dungeonq/internal/canon"
	"github.com/dungeonq/dungeonq/internal/record"
	"github.com/dungeonq/dungeonq/internal/store"
)

// This file is the server's side: what it offers, and what it is told.

const feedSize = 500

var errNoPack = record.Refuse(record.NotFound, "PACK_NOT_FOUND", "No pack has this digest.")

// A Feed is the world events from some position of the log on.
type Feed struct {
	Steps []Step `json:"steps"`
}

// A Step is one world event and where it stands.
type Step struct {
	Position int64          `json:"position"`
	WorldID  string         `json:"worldId"`
	Epoch    string         `json:"epoch"`
	Pack     string         `json:"packDigest"`
	Event    jsontext.Value `json:"event"`
}

// ReadFeed returns what follows position.
func ReadFeed(r store.Reader, position int64) (Feed, error) {
	steps, err := store.All(r, func(s *Step) []any { return []any{&s.Position, &s.WorldID, &s.Epoch, &s.Pack, (*[]byte)(&s.Event)} },
		`SELECT step.position, world_id, epoch, pack, body FROM step JOIN decoy ON decoy.id = step.decoy
		JOIN entry ON entry.position = step.position WHERE step.position > $1 ORDER BY step.position LIMIT $2`, position, feedSize)
	return Feed{Steps: steps}, err
}

// ReadPack returns the pack with this digest.
func ReadPack(r store.Reader, digest string) (jsontext.Value, error) {
	pack, err := store.Value[[]byte](r, `SELECT body FROM pack WHERE digest = $1`, digest)
	return pack, store.Or(err, errNoPack)
}

// A Report is how far an Observer has got.
type Report struct {
	Position   int64  `json:"position"`   // of the last world event that it recomputed
	Events     int64  `json:"events"`     // how many it has recomputed
	LastDigest string `json:"lastDigest"` // of that event, as it computed it
	Size       int64  `json:"size"`       // of the log at the checkpoint that it holds
	Checkpoint string `json:"checkpoint"`
	Key        string `json:"key"`     // that it holds the server to, as PEM
	Problem    string `json:"problem"` // what it refuses to acknowledge
}

// Receive stores an Observer's report.
func Receive(tx *store.Tx, name string, report Report) {
	report.LastDigest = canon.Clip(report.LastDigest, 64)
	report.Problem = canon.Clip(report.Problem, 500)
	report.Checkpoint = canon.Clip(report.Checkpoint, 500)
	report.Key = canon.Clip(report.Key, 200)
	tx.Exec(`INSERT INTO observer (name, seen_at, position, report) VALUES ($1, $2, $3, $4)
		ON CONFLICT (name) DO UPDATE SET seen_at = $2, position = $3, report = $4`,
		name, tx.Millis(), report.Position, string(canon.JSON(report)))
}

// A Status is an Observer as the desk shows it.
type Status struct {
	Report
	Name   string `json:"name"`
	SeenAt int64  `json:"seenAt"`
	Lag    int64  `json:"lag"` // world events that it has not acknowledged
	Silent bool   `json:"silent"`
}

// Statuses returns every Observer that has reported.
func Statuses(r store.Reader, now time.Time) ([]Status, error) {
	all, err := store.All(r, func(s *Status) []any { return []any{&s.Name, &s.SeenAt, store.JSON(&s.Report), &s.Lag} },
		`SELECT name, seen_at, report, (SELECT count(*) FROM step WHERE step.position > observer.position) FROM observer ORDER BY name`)
	for i := range all {
		all[i].Silent = now.Sub(time.UnixMilli(all[i].SeenAt)) > 3*heartbeat
	}
	return all, err
}
