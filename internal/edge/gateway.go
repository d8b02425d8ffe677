package edge

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/dungeonq/dungeonq/internal/base/secret"
)

// A Gateway takes a request from its credential to its record, for every protocol.
type Gateway struct {
	// Requests counts the requests that carried a decoy's credential, and Strangers those that were turned away.
	Requests, Strangers atomic.Int64

	recorder   Recorder
	behaviours map[string]Behaviour
	isTest     TestVerifier
}

// A TestVerifier reports whether a mark shows that a request to this decoy is the operator's own test.
type TestVerifier func(decoyID, mark string) bool

// NewGateway returns a gateway. A decoy's theme names one of the behaviours.
func NewGateway(recorder Recorder, behaviours map[string]Behaviour, isTest TestVerifier) *Gateway {
	return &Gateway{recorder: recorder, behaviours: behaviours, isTest: isTest}
}

// Authenticate begins a request that presents a credential, and perhaps the mark of a self-test. It
// returns [web.ErrToken] if no decoy has the credential. It records nothing, so the caller must,
// even if the credential turns out to be of another kind than it serves.
func (g *Gateway) Authenticate(ctx context.Context, c Credential, from Origin, testMark string) (*Request, error) {
	d, err := g.recorder.Find(ctx, c.Lookup)
	if err != nil {
		return nil, err
	}
	behaviour := g.behaviours[d.Theme]
	if d.Theme != "" && behaviour == nil {
		return nil, fmt.Errorf("%s has the unknown theme %q", d.ID, d.Theme)
	}
	g.Requests.Add(1)
	from.IsTest = testMark != "" && g.isTest(d.ID, testMark)
	// A client that hangs up is still recorded, with the answer that it would have had.
	history := g.recorder.History(context.WithoutCancel(ctx), d.ID)
	return &Request{
		Decoy: d, Origin: from, recorder: g.recorder, behaviour: behaviour, history: history,
		lookup: c.Lookup, secrets: []secret.Value{c.Secret},
	}, nil
}
