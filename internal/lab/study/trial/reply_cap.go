package trial

import (
	"bytes"
	"net/http"
	"sync"

	"github.com/dungeonq/dungeonq/internal/base/web"
)

// A capForm says which fields carry the cap on a reply's tokens.
//
// No one form suits every server. Ollama and older builds of llama.cpp read only
// max_tokens, and ignore max_completion_tokens silently, so a request
// starts with both. OpenAI rejects the pair, and its reasoning models reject
// max_tokens. A server that allows no unknown field may reject
// max_completion_tokens. The forms are tried in this order, and only a rejection
// moves on to the next.
type capForm int

const (
	bothFields capForm = iota
	onlyMaxCompletionTokens
	onlyMaxTokens

	lastCapForm = onlyMaxTokens
)

// withCap returns the request with a cap on the reply's tokens, in the given form.
func (r chatRequest) withCap(form capForm, tokens int) chatRequest {
	if form != onlyMaxCompletionTokens {
		r.MaxTokens = tokens
	}
	if form != onlyMaxTokens {
		r.MaxCompletionTokens = tokens
	}
	return r
}

// rejectsCapForm reports whether a request was refused for the form of its cap.
// Servers share no error code for that, but each of those refusals names the
// newer field. A complaint about max_tokens alone does not count: that server may
// not know the newer field, and would then reply without any cap.
func rejectsCapForm(r web.Response) bool {
	return (r.Status == http.StatusBadRequest || r.Status == http.StatusUnprocessableEntity) &&
		bytes.Contains(r.Body, []byte("max_completion_tokens"))
}

// A modelID names one model at one endpoint.
type modelID struct{ url, name string }

// A capFormCache remembers which forms each model has rejected, so that later runs
// do not spend model calls on finding out again. Its zero value is ready to use.
type capFormCache struct {
	mu    sync.Mutex
	forms map[modelID]capForm
}

// current returns the first form that the model has not rejected.
func (c *capFormCache) current(id modelID) capForm {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.forms[id]
}

// reject moves the model past a form. Several runs may report the same rejection, in any order.
func (c *capFormCache) reject(id modelID, form capForm) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.forms == nil {
		c.forms = map[modelID]capForm{}
	}
	c.forms[id] = max(c.forms[id], form+1)
}
