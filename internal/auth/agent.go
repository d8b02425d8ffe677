package auth

import (
	"slices"

	"github.com/dungeonq/dungeonq/internal/secret"
	"github.com/dungeonq/dungeonq/internal/store"
	"github.com/dungeonq/dungeonq/internal/web"
)

// A Kind is what a program's token is for.
type Kind string

// The kinds of token.
const (
	Observer  Kind = "observer"
	Assistant Kind = "assistant"
)

// No kind holds [Decide], and no token can make a [Fresh].
var agentRights = map[Kind][]Right{
	Observer:  {Witness},
	Assistant: {Ask, Apply},
}

// An Agent is whoever presented a token. It is checked each time it is used.
type Agent struct{ hash string }

// Bearer returns the agent that token may belong to.
func Bearer(token secret.Value) Agent { return Agent{token.Hash()} }

// Authorize implements [Caller].
func (a Agent) Authorize(r store.Reader, right Right) (string, error) {
	type row struct {
		name string
		kind Kind
	}
	agent, err := store.One(r, func(a *row) []any { return []any{&a.name, &a.kind} }, `SELECT name, kind FROM agent WHERE token_hash = $1`, a.hash)
	if err != nil {
		return "", store.Or(err, web.ErrToken)
	}
	if !slices.Contains(agentRights[agent.kind], right) {
		return "", web.ErrToken
	}
	return string(agent.kind) + ":" + agent.name, nil
}

// Enrol gives a program that the server runs itself its token, if it has none.
func Enrol(tx *store.Tx, kind Kind, name string, token secret.Value) {
	tx.Exec(`INSERT INTO agent VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING`, name, string(kind), token.Hash(), tx.Millis())
}
