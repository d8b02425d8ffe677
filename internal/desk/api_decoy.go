package desk

import (
	"fmt"
	"strings"

	"github.com/dungeonq/dungeonq/internal/decoy"
	"github.com/dungeonq/dungeonq/internal/incident"
	"github.com/dungeonq/dungeonq/internal/plant"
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

type planted struct {
	plant.Bait
	Text string `json:"text"` // the bait, for people
}

func (d *Desk) plant(c *call, in plant.Spec) (p planted, err error) {
	p.Bait, err = d.Planter.Add(c.ctx(), c.session, in)
	p.Text = p.URL + "\n"
	for _, f := range p.Files {
		p.Text += fmt.Sprintf("\n# %s: %s\n%s", f.Client, f.File, f.Text)
	}
	return p, err
}

type fileBody struct {
	File []byte `json:"file"` // base64
}

type loaded struct {
	Decoys []plant.Bait `json:"decoys"`
	Text   []string     `json:"text"`
}

func (d *Desk) inventory(c *call, in fileBody) (l loaded, err error) {
	l.Decoys, err = d.Planter.Load(c.ctx(), c.session, in.File)
	for _, b := range l.Decoys {
		l.Text = append(l.Text, strings.Join([]string{b.Name, b.Status, b.URL, b.Token}, " "))
	}
	return l, err
}

func (d *Desk) revoke(c *call, _ none) (decoy.Decoy, error) {
	return d.Planter.Revoke(c.ctx(), c.session, c.id())
}

type muteBody struct {
	Source   string `json:"source"`
	Duration string `json:"duration"`
	Note     string `json:"note"`
}

type muteList struct {
	Mutes []incident.Mute `json:"mutes"`
}

func (d *Desk) mute(c *call, in muteBody) (muteList, error) {
	all, err := d.Planter.Mute(c.ctx(), c.session, c.id(), strings.TrimSpace(in.Source), in.Duration, in.Note)
	return muteList{all}, err
}
