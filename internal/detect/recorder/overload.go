package recorder

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/dungeonq/dungeonq/internal/base/database"
	"github.com/dungeonq/dungeonq/internal/base/web"
	"github.com/dungeonq/dungeonq/internal/edge"
)

// maxWaiting is how many of one decoy's interactions may wait for a commit, so
// that a flood on one decoy cannot crowd out the first contact with another.
const maxWaiting = 256

type loadLimiter struct {
	decoys sync.Map     // a *decoyLoad for each decoy that has been used, by its id
	shed   atomic.Int64 // how many requests have been refused for load
}

type decoyLoad struct {
	waiting    atomic.Int32
	unrecorded atomic.Int64 // requests that were refused for load, and are not yet in the log
}

func (l *loadLimiter) of(decoyID string) *decoyLoad {
	load, ok := l.decoys.Load(decoyID)
	if !ok {
		load, _ = l.decoys.LoadOrStore(decoyID, new(decoyLoad))
	}
	return load.(*decoyLoad)
}

// Shed returns how many requests have been refused for load since the start.
func (r *Recorder) Shed() int64 { return r.load.shed.Load() }

// withinLimit runs commit unless too many of the decoy's interactions are waiting. Requests that are
// refused for load reach the log only as a count, since storing each is the very work that could not be done.
func (r *Recorder) withinLimit(decoyID string, commit func() error) error {
	load := r.load.of(decoyID)
	var err error = database.ErrBusy
	if load.waiting.Add(1) <= maxWaiting {
		err = commit()
	}
	load.waiting.Add(-1)
	if errors.Is(err, database.ErrBusy) {
		load.unrecorded.Add(1)
		r.load.shed.Add(1)
		return err
	}
	if errors.Is(err, web.ErrToken) { // Nothing more can be logged for a revoked decoy.
		return err
	}
	if n := load.unrecorded.Swap(0); n > 0 {
		overload := edge.Interaction{
			Significance: edge.Harmless, Operation: "(overload)",
			Arguments: fmt.Sprintf(`{"requests":%d}`, n), Outcome: database.ErrBusy.Code,
		}
		if r.commit(decoyID, overload) != nil {
			load.unrecorded.Add(n) // The next interaction tries again.
		}
	}
	return err
}
