package desk

import (
	"github.com/dungeonq/dungeonq/internal/decoy"
	"github.com/dungeonq/dungeonq/internal/world"
)

type decoyList struct {
	Decoys []decoy.Decoy `json:"decoys"`
	more
}

func (*Desk) decoys(c *call) (decoyList, error) {
	all, err := decoy.List(c.read, c.page())
	return decoyList{all, after(c, all, func(d decoy.Decoy) int64 { return d.Sequence })}, err
}

func (*Desk) world(c *call) (world.Bundle, error) {
	found, err := decoy.Get(c.read, c.id())
	if err != nil {
		return world.Bundle{}, err
	}
	return found.Bundle(c.read)
}

// connections lists the requests that bore a decoy's token outside any incident.
func (*Desk) connections(c *call) (callList, error) {
	found, err := decoy.Get(c.read, c.id())
	if err != nil {
		return callList{}, err
	}
	return callsOf(c, found.ID)
}
