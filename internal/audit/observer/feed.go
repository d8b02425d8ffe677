package observer

import (
	"fmt"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/dungeonq/dungeonq/internal/base/canon"
	"github.com/dungeonq/dungeonq/internal/base/database"
	"github.com/dungeonq/dungeonq/internal/base/refusal"
	"github.com/dungeonq/dungeonq/internal/base/text"
	"github.com/dungeonq/dungeonq/internal/detect/decoy"
)

// This file runs in the server: what it serves to Observers, and what it stores of their reports.

// feedSize is the most steps that one Feed holds.
const feedSize = 500

var errNoPack = refusal.New(refusal.NotFound, "PACK_NOT_FOUND", "No pack has this digest.")

// A Feed is one page of the world events in the log, oldest first.
type Feed struct {
	Steps []Step `json:"steps"`
}

// A Step is one world event, with its position in the log and the identity of its world.
type Step struct {
	Position int64          `json:"position"`
	WorldID  string         `json:"worldId"`
	Epoch    string         `json:"epoch"`
	Pack     string         `json:"packDigest"`
	Event    jsontext.Value `json:"event"`
}

// ReadFeed returns the page of world events that follows a position in the log.
func ReadFeed(r database.Reader, position int64) (Feed, error) {
	stored, err := decoy.StepsAfter(r, position, feedSize)
	if err != nil {
		return Feed{}, err
	}
	steps := make([]Step, len(stored))
	for i, s := range stored {
		steps[i] = Step{Position: s.Position, WorldID: s.WorldID, Epoch: s.Epoch, Pack: s.Pack, Event: s.Event}
	}
	return Feed{Steps: steps}, nil
}

// ReadPack returns the pack with this digest.
func ReadPack(r database.Reader, digest string) (jsontext.Value, error) {
	pack, err := decoy.Pack(r, digest)
	return pack, database.IfNoRow(err, errNoPack)
}

// A Report tells the server how much an Observer has checked.
type Report struct {
	Position   int64  `json:"position"`   // of the last world event that it recomputed
	Events     int64  `json:"events"`     // how many it has recomputed
	LastDigest string `json:"lastDigest"` // of that event, as it computed it
	Size       int64  `json:"size"`       // of the log at the checkpoint that it holds
	Checkpoint string `json:"checkpoint"`
	Key        string `json:"key"`     // that must sign the server's checkpoints, as PEM
	Problem    string `json:"problem"` // the mismatch that stopped it, if any
}

// Receive stores an Observer's report in place of its last one. The report is untrusted, so its texts are clipped.
func Receive(tx *database.Tx, name string, report Report) {
	report.LastDigest = text.Clip(report.LastDigest, 64)
	report.Problem = text.Clip(report.Problem, 500)
	report.Checkpoint = text.Clip(report.Checkpoint, 500)
	report.Key = text.Clip(report.Key, 200)
	tx.Exec(`INSERT INTO observer (name, seen_at, position, report) VALUES ($1, $2, $3, $4)
		ON CONFLICT (name) DO UPDATE SET seen_at = $2, position = $3, report = $4`,
		name, tx.Millis(), report.Position, string(canon.JSON(report)))
}

// Forget deletes an Observer's last report.
func Forget(tx *database.Tx, name string) { tx.Exec(`DELETE FROM observer WHERE name = $1`, name) }

// ForgetAll deletes every Observer's last report.
func ForgetAll(tx *database.Tx) { tx.Exec(`DELETE FROM observer`) }

// A Status is an Observer as the desk shows it.
type Status struct {
	Report
	Name   string `json:"name"`
	SeenAt int64  `json:"seenAt"`
	Lag    int64  `json:"lag"` // world events that it has not acknowledged
	Silent bool   `json:"silent"`
}

// Statuses returns every Observer that has reported.
func Statuses(r database.Reader, now time.Time) ([]Status, error) {
	all, err := database.All(r, func(s *Status) []any { return []any{&s.Name, &s.SeenAt, database.JSON(&s.Report)} },
		`SELECT name, seen_at, report FROM observer ORDER BY name`)
	if err != nil {
		return nil, fmt.Errorf("read the Observers' reports: %w", err)
	}
	for i := range all {
		s := &all[i]
		s.Silent = now.Sub(time.UnixMilli(s.SeenAt)) > 3*heartbeat
		if s.Lag, err = decoy.CountStepsAfter(r, s.Position); err != nil {
			return nil, fmt.Errorf("count the steps that %s has not seen: %w", s.Name, err)
		}
	}
	return all, nil
}
