package edge

import (
	"cmp"
	"errors"
	"fmt"
	"runtime/debug"
	"strings"

	"github.com/dungeonq/dungeonq/internal/audit/record"
	"github.com/dungeonq/dungeonq/internal/base/secret"
	"github.com/dungeonq/dungeonq/internal/base/web"
)

// TestOutcome is the recorded outcome of a self-test that passed.
const TestOutcome = "TEST"

// maxTries bounds how often an operation is worked out again because other requests changed the state first.
const maxTries = 16

// A Request is one that carried a decoy's credential. A protocol may refine its Origin before it is recorded.
type Request struct {
	Decoy *Decoy
	Origin

	recorder  Recorder
	behaviour Behaviour
	history   History
	lookup    string         // of the credential that led to the decoy
	secrets   []secret.Value // of every decoy credential that the client presented

	wasRecorded bool
}

// Service describes what stands behind the decoy, which must be of a themed kind.
func (r *Request) Service() *Service { return r.behaviour.Service() }

// A Call is what a client asked for.
type Call struct {
	Operation string
	Arguments []byte
	// Client is the name that the client gave in this message, if any. It takes the place of the Origin's.
	Client string
}

// Record records a call that no behaviour answers. The protocol must not reply until it returns.
func (r *Request) Record(call Call, significance Significance, outcome string) error {
	return r.record(r.interaction(call, significance, outcome))
}

// RecordSignIn records that the credential was accepted. That is a contact, unless it is a self-test.
func (r *Request) RecordSignIn(call Call) error {
	if r.IsTest {
		return r.Record(call, Harmless, TestOutcome)
	}
	return r.Record(call, Contact, record.OK)
}

func (r *Request) record(in Interaction) error {
	err := r.recorder.Record(r.Decoy, in)
	if err == nil {
		r.wasRecorded = true
	}
	return err
}

func (r *Request) interaction(call Call, significance Significance, outcome string) Interaction {
	from := r.Origin
	from.Client = r.redact(cmp.Or(call.Client, from.Client))
	return Interaction{
		Origin: from, Significance: significance, Outcome: outcome,
		Operation: r.redact(call.Operation), Arguments: r.redact(string(call.Arguments)),
	}
}

// redact takes the credentials out of what will be stored, since an agent may repeat them anywhere.
func (r *Request) redact(text string) string {
	for _, s := range r.secrets {
		if !s.IsZero() {
			text = strings.ReplaceAll(text, s.Reveal(), "[token]")
		}
	}
	return text
}

// Perform has the decoy's behaviour answer a call of one of its operations, and returns the result
// or the refusal. By then the call, its change and any new incident are durable.
//
// The behaviour first works on the state that this process last saw, and the recorder checks that
// this is still the latest. If it is not, the state is read from the database and the behaviour runs
// again. A result that changes nothing needs no second check then: its state was the latest at some
// moment during the request, which is all that a client can tell. So reads never starve behind writes.
func (r *Request) Perform(call Call) ([]byte, error) {
	body, err := r.attempt(call, r.Decoy.latest.Load())
	for tries := 1; errors.Is(err, ErrStale) && tries < maxTries; tries++ {
		body, err = r.attempt(call, nil)
	}
	if errors.Is(err, ErrStale) {
		return nil, r.fail(call, fmt.Errorf("change the state of %s, after %d tries: %w", r.Decoy.ID, maxTries, err))
	}
	return body, err
}

// attempt performs the call on a state from memory, or with none, on the database's.
func (r *Request) attempt(call Call, state *loadedState) ([]byte, error) {
	fromMemory := state != nil
	if !fromMemory {
		var err error
		if state, err = r.load(); err != nil {
			return nil, r.fail(call, err)
		}
	}
	result, err := r.run(call, state)
	if err != nil {
		return nil, r.fail(call, fmt.Errorf("perform an operation of %s: %w", r.Decoy.ID, err))
	}
	if err := r.record(r.describe(call, result, state.version, fromMemory)); err != nil {
		return nil, err
	}
	if result.Refusal != nil {
		return nil, result.Refusal
	}
	if result.Change != nil {
		r.Decoy.remember(&loadedState{result.Next, state.version.After(result.Change)})
	}
	return result.Body, nil
}

// run has the behaviour work out a result. It turns a panic into an error, so that the call is still recorded.
func (r *Request) run(call Call, state State) (_ Result, err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("panic: %v\n%s", p, debug.Stack())
		}
	}()
	return state.Perform(Input{Operation: call.Operation, Arguments: call.Arguments, Redact: r.redact}, r.history)
}

// fail records a call that the behaviour could not answer, since its credential was used all the same, and returns the fault.
func (r *Request) fail(call Call, fault error) error {
	if err := r.Record(call, Contact, web.ErrUnavailable.Code); err != nil {
		return err
	}
	return fault
}

// load reads the decoy's latest state from the database.
func (r *Request) load() (*loadedState, error) {
	known := r.Decoy.latest.Load() // It is read first, so it can be ahead of the database only if that has lost commits.
	version, err := r.history.Latest()
	if err != nil {
		return nil, fmt.Errorf("read the version of %s: %w", r.Decoy.ID, err)
	}
	if known != nil && known.version == version {
		return known, nil
	}
	if known != nil && known.version.Revision >= version.Revision { // It is of a history that the database has lost.
		r.Decoy.latest.CompareAndSwap(known, nil)
	}
	state, err := r.behaviour.Load(r.Decoy, r.history, version.Revision)
	if err != nil {
		return nil, fmt.Errorf("load the state of %s: %w", r.Decoy.ID, err)
	}
	loaded := &loadedState{state, version}
	r.Decoy.remember(loaded)
	return loaded, nil
}

// describe returns the interaction to record for a result that was worked out on this version.
func (r *Request) describe(call Call, result Result, basedOn Version, mustBeLatest bool) Interaction {
	in := r.interaction(call, Contact, record.OK)
	switch {
	case result.Refusal != nil:
		in.Outcome = result.Refusal.Code
	case r.IsTest && call.Operation == r.Service().TestOperation:
		in.Significance, in.Outcome = Harmless, TestOutcome
	}
	in.Summary = r.redact(result.Summary)
	in.State = &StateUse{BasedOn: basedOn, MustBeLatest: mustBeLatest, Shown: result.Revision, World: result.World, Change: result.Change}
	return in
}

// A loadedState is a state that has been committed, with its version.
type loadedState struct {
	State
	version Version
}

// remember keeps a state in memory, unless a later one is there.
func (d *Decoy) remember(next *loadedState) {
	for {
		known := d.latest.Load()
		if known != nil && known.version.Revision >= next.version.Revision || d.latest.CompareAndSwap(known, next) {
			return
		}
	}
}
