package desk

import (
	"github.com/dungeonq/dungeonq/internal/auth"
)

type tokenList struct {
	Tokens []auth.Token `json:"tokens"`
}

func (*Desk) tokens(c *call) (tokenList, error) {
	all, err := auth.Tokens(c.read)
	return tokenList{all}, err
}

type tokenBody struct {
	Name string    `json:"name"`
	Kind auth.Kind `json:"kind"`
	auth.Proof
}

type issuedToken struct {
	Name  string `json:"name"`
	Token string `json:"token"`
}

func (d *Desk) issueToken(c *call, in tokenBody) (issuedToken, error) {
	token, err := d.People.IssueToken(c.ctx(), c.session, in.Proof, in.Kind, in.Name)
	return issuedToken{in.Name, token.Reveal()}, err
}

func (d *Desk) revokeToken(c *call, _ none) (tokenList, error) {
	if err := d.People.RevokeToken(c.ctx(), c.session, c.id()); err != nil {
		return tokenList{}, err
	}
	return d.tokens(c)
}
