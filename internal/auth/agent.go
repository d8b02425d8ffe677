package auth

import (
	"context"
	"slices"

	"github.com/dungeonq/dungeonq/internal/record"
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
	agent, err := store.One(r, func(a *row) []any { return []any{&a.name, &a.kind} },
		`SELECT name, kind FROM agent WHERE token_hash = $1`, a.hash)
	if err != nil {
		return "", store.Or(err, web.ErrToken)
	}
	if !slices.Contains(agentRights[agent.kind], right) {
		return "", web.ErrToken
	}
	return string(agent.kind) + ":" + agent.name, nil
}

// Enrol stores a program's token, unless its name has one already.
func Enrol(tx *store.Tx, kind Kind, name string, token secret.Value) bool {
	return tx.Exec(`INSERT INTO agent (name, kind, token_hash, created_at) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING`,
		name, string(kind), token.Hash(), tx.Millis()) == 1
}

// LocalObserver names the token of the Observer that a server runs itself.
const LocalObserver = "local"

var (
	errKind    = record.Refuse(record.Invalid, "KIND_INVALID", "A token's kind is observer or assistant.")
	errNoToken = record.Refuse(record.NotFound, "TOKEN_NOT_FOUND", "No token that can be revoked has this name.")
)

// A Token is an agent's, without its secret.
type Token struct {
	Name      string `json:"name"`
	Kind      Kind   `json:"kind"`
	CreatedAt int64  `json:"createdAt"`
	IssuedBy  string `json:"issuedBy"`
}

// Tokens returns them all, by name.
func Tokens(r store.Reader) ([]Token, error) {
	return store.All(r, func(t *Token) []any { return []any{&t.Name, &t.Kind, &t.CreatedAt, &t.IssuedBy} },
		`SELECT name, kind, created_at, issued_by FROM agent ORDER BY name`)
}

// IssueToken makes a named token. Only its hash is kept.
func (p *People) IssueToken(ctx context.Context, s Session, proof Proof, kind Kind, name string) (secret.Value, error) {
	if agentRights[kind] == nil {
		return secret.Value{}, errKind
	} else if !namePattern.MatchString(name) {
		return secret.Value{}, errName.Saying("A token's name is 1 to 64 lowercase letters, digits, dots, hyphens or underscores.")
	}
	token := secret.Token()
	if err := p.administer(ctx, s, proof, func(tx *store.Tx) error {
		if !Enrol(tx, kind, name, token) {
			return errNameTaken.Saying("A token has that name. Choose another, or revoke it first.")
		}
		tx.Swap(`UPDATE agent SET issued_by = $1 WHERE name = $2`, s.member.Name, name)
		p.changed(tx, "TOKEN_ISSUED", string(kind)+":"+name, change{By: s.member.Name})
		return nil
	}); err != nil {
		return secret.Value{}, err
	}
	return token, nil
}

// RevokeToken ends a token at once.
func (p *People) RevokeToken(ctx context.Context, s Session, name string) error {
	return As(ctx, p.db, s, Decide, func(tx *store.Tx, by string) error {
		if name == LocalObserver || !p.revoke(tx, name, by) {
			return errNoToken
		}
		return nil
	})
}

func (p *People) revoke(tx *store.Tx, name, by string) bool {
	if tx.Exec(`DELETE FROM agent WHERE name = $1`, name) == 0 {
		return false
	}
	tx.Exec(`DELETE FROM observer WHERE name = $1`, string(Observer)+":"+name)
	p.changed(tx, "TOKEN_REVOKED", name, change{By: by})
	return true
}
