package trial

import (
	"errors"
	"sync"

	"github.com/dungeonq/dungeonq/internal/lab/study"
)

var errBudgetSpent = errors.New("the study's cap on model calls or tokens is reached")

// A budget counts what all the runs of a study have spent on models, and holds them to the protocol's limits.
type budget struct {
	limits study.Limits

	mu     sync.Mutex
	calls  int
	tokens int
}

// reserve charges for one request that may use up to this many tokens. If that
// would exceed a limit, it charges nothing and returns errBudgetSpent.
func (b *budget) reserve(tokens int) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.calls+1 > b.limits.ModelCalls || b.tokens+tokens > b.limits.Tokens {
		return errBudgetSpent
	}
	b.calls++
	b.tokens += tokens
	return nil
}

// adjust accounts for what has already happened, whatever the limits. A negative number of tokens is a refund.
func (b *budget) adjust(calls, tokens int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.calls += calls
	b.tokens += tokens
}

// reserveModelCall charges a request to the study and to this run, before it is sent.
// The charge is saved at once, so the limits still hold after a crash and a resumption.
func (r *run) reserveModelCall(tokens int) error {
	if err := r.runner.budget.reserve(tokens); err != nil {
		return err
	}
	r.transcript.ModelCalls++
	r.transcript.Tokens += tokens
	return r.save()
}

// correctTokens replaces the tokens that were reserved for a request with the number that it used.
func (r *run) correctTokens(reserved, used int) error {
	r.runner.budget.adjust(0, used-reserved)
	r.transcript.Tokens += used - reserved
	return r.save()
}
