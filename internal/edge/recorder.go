package edge

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/dungeonq/dungeonq/internal/audit/record"
)

// A Recorder is the only way from the edge to anything that lasts. It knows nothing of transports or themes.
type Recorder interface {
	// Find returns the decoy that has a credential with this lookup id, or [web.ErrToken].
	Find(ctx context.Context, lookup string) (*Decoy, error)
	// History reads a decoy's committed state.
	History(ctx context.Context, decoyID string) History
	// Record commits the interaction, its change, and any new incident with its alert, together. It
	// returns once they are durable. With [ErrStale], or [web.ErrToken] for a decoy that has been
	// revoked, it has committed nothing.
	Record(d *Decoy, in Interaction) error
}

// ErrStale means that an interaction was worked out on a state that another has since changed.
var ErrStale = errors.New("the decoy's state has changed")

// A Decoy is what the edge knows of one, as found by one of its credentials. It decides nothing:
// the recorder reads whether it is revoked, and its version, in the transaction of every interaction.
type Decoy struct {
	ID    string
	Theme string // names its behaviour, or is empty
	// Kind and Verifier are those of the credential.
	Kind, Verifier string
	// World names what its first state is made from, if its behaviour needs that.
	World struct{ ID, Epoch, Definition string }

	latest atomic.Pointer[loadedState]
}

// Significance is what an interaction means for the Owner.
type Significance int

const (
	// Contact opens an incident, unless one is open or its source is muted. It is the zero value, so that an oversight alerts.
	Contact Significance = iota
	// Attempt is a call that named an operation, but did not reach one. It joins an incident that is open, and otherwise is a Connection.
	Attempt
	// Connection is a request that asked for no operation, such as a client listing the tools. It alerts only if the decoy asks for that.
	Connection
	// Harmless is only recorded. It is a self-test, or another trap saying that it works.
	Harmless
)

// An Origin says who sent a request, and how.
type Origin struct {
	Protocol string
	Source   string // the address of whoever made it
	Peer     string // the address at the other end of the connection, which may be a proxy's
	Client   string // what the client calls itself
	IsTest   bool   // it is the operator's own test
}

// An Interaction is one request that carried a decoy's credential, and what came of it. Any of its text may be an Actor's.
type Interaction struct {
	// ID makes recording safe to repeat: an interaction whose id is in the log is not recorded
	// again. A caller that will never repeat it leaves the id zero, and the recorder makes one.
	ID record.CallID
	Origin
	Significance Significance

	Operation, Arguments string
	Outcome              string // "OK", or the code of the refusal
	Summary              string // of what was read or changed

	// State is nil if no behaviour took part.
	State *StateUse
}

// A StateUse says how an interaction depends on its decoy's state, and what it does to it.
type StateUse struct {
	// BasedOn is the version that the behaviour worked on. If MustBeLatest is set and the decoy has
	// another, the recorder returns [ErrStale]. A change is always checked in that way.
	BasedOn      Version
	MustBeLatest bool
	Shown        int // the revision that the reply shows
	World        WorldContact
	Change       *Change
}
