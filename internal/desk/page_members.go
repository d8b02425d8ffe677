package desk

import (
	"fmt"

	"github.com/dungeonq/dungeonq/internal/desk/auth"
)

type membersView struct {
	Members []auth.Member
	Tokens  []auth.Token
}

func (*Desk) membersPage(r *Request) (membersView, error) {
	members, err := auth.Members(r.read)
	if err != nil {
		return membersView{}, fmt.Errorf("list the members: %w", err)
	}
	tokens, err := auth.Tokens(r.read)
	if err != nil {
		return membersView{}, fmt.Errorf("list the tokens: %w", err)
	}
	return membersView{Members: members, Tokens: tokens}, nil
}
