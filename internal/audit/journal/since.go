package journal

import (
	"fmt"

	"github.com/go-json-experiment/json"

	"github.com/dungeonq/dungeonq/internal/audit/record"
	"github.com/dungeonq/dungeonq/internal/base/database"
)

// Fork returns the position that follows the last event that two copies of an
// installation's journal share. From there on, each log has its own history.
func Fork(trusted, other database.Reader) (int64, error) {
	last, err := database.Value[int64](trusted, `SELECT coalesce(max(sequence), 0) FROM event`)
	if err != nil {
		return 0, err
	}
	// An event's digest covers every earlier event, so the shared ones come first and a binary search finds their end.
	var fork int64
	for low, high := int64(1), last; low <= high; {
		middle := (low + high) / 2
		type link struct {
			position int64
			digest   string
		}
		ours, err := database.One(trusted, func(l *link) []any { return []any{&l.position, &l.digest} },
			`SELECT position, digest FROM event WHERE sequence = $1`, middle)
		if err != nil {
			return 0, fmt.Errorf("read event %d: %w", middle, err)
		}
		// An event that cannot be read counts as different, which only makes the fork earlier.
		theirs, err := database.Value[string](other, `SELECT digest FROM event WHERE sequence = $1`, middle)
		if err == nil && theirs == ours.digest {
			fork, low = ours.position+1, middle+1
		} else {
			high = middle - 1
		}
	}
	return fork, nil
}

// EventsSince calls fn with each readable event from a position on, even in a
// damaged log. It returns the position before which those events are signed.
//
// That is the size of the latest checkpoint if every entry between from and
// there matches it, and no event is missing before a later one.
// Otherwise it is 0.
func (n Checkpointer) EventsSince(r database.Reader, from int64, fn func(position int64, event record.EventBody)) (int64, error) {
	size, err := Size(r)
	if err != nil {
		return 0, err
	}
	checkpoint, err := n.Latest(r)
	proof := newProver(r)
	intact := err == nil && proof.skipTo(min(from, checkpoint.Size)) == nil
	// A pruned call keeps only its hash, so an event could be hidden by passing it off as one. That leaves a gap in the sequence.
	sequence, err := database.Value[int64](r, `SELECT coalesce(max(sequence), 0) FROM event WHERE position < $1`, from)
	intact = intact && err == nil
	err = each(r, "", from, size, func(e Entry) error {
		var event record.EventBody
		isEvent := e.Stream == record.EventStream && json.Unmarshal([]byte(e.Body), &event) == nil
		if e.Position < checkpoint.Size {
			intact = intact && e.Position == proof.Size && proof.add(e) == nil && (!isEvent || event.Sequence == sequence+1)
		}
		if isEvent {
			sequence = event.Sequence
			fn(e.Position, event)
		}
		return nil
	})
	if err != nil || !intact || !proof.Matches(checkpoint) {
		return 0, err
	}
	return checkpoint.Size, nil
}
