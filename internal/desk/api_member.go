package desk

import (
	"cmp"

	"github.com/dungeonq/dungeonq/internal/auth"
	"github.com/dungeonq/dungeonq/internal/secret"
)

type memberList struct {
	Members []auth.Member `json:"members"`
}

func (*Desk) members(c *call) (memberList, error) {
	all, err := auth.Members(c.read)
	return memberList{all}, err
}

type roleBody struct {
	Role auth.Role `json:"role"`
	auth.Proof
}

type inviteBody struct {
	Username string `json:"username"`
	roleBody
}

type invitation struct {
	Token string `json:"token"`
	URL   string `json:"url"` // the token is in its fragment, which no link scanner or proxy is sent
}

func (d *Desk) invite(c *call, in inviteBody) (invitation, error) {
	token, err := d.People.Invite(c.ctx(), c.session, in.Proof, in.Username, in.Role)
	return invitation{token.Reveal(), d.URL + "/join#" + token.Reveal()}, err
}

type acceptBody struct {
	Token    secret.Value `json:"token"`
	Password secret.Value `json:"password"`
}

func (d *Desk) accept(c *call, in acceptBody) (auth.Member, error) {
	return d.People.Accept(c.ctx(), in.Token, in.Password)
}

func (d *Desk) setRole(c *call, in roleBody) (memberList, error) {
	if err := d.People.SetRole(c.ctx(), c.session, in.Proof, c.id(), in.Role); err != nil {
		return memberList{}, err
	}
	return d.members(c)
}

func (d *Desk) remove(c *call, in auth.Proof) (memberList, error) {
	if err := d.People.Remove(c.ctx(), c.session, in, c.id()); err != nil {
		return memberList{}, err
	}
	return d.members(c)
}

func (d *Desk) membersPage(c *call) (any, error) {
	members, errMembers := d.members(c)
	tokens, errTokens := d.tokens(c)
	return struct {
		memberList
		tokenList
	}{members, tokens}, cmp.Or(errMembers, errTokens)
}
