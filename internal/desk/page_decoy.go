package desk

import (
	"cmp"

	"github.com/dungeonq/dungeonq/internal/decoy"
	"github.com/dungeonq/dungeonq/internal/incident"
	"github.com/dungeonq/dungeonq/internal/plant"
)

func (d *Desk) decoysPage(c *call) (any, error) {
	decoys, errDecoys := d.decoys(c)
	targets, errTargets := d.targets(c)
	themes, errThemes := plant.Offered(c.read)
	return struct {
		decoyList
		targetList
		Themes []string
	}{decoys, targets, themes}, cmp.Or(errDecoys, errTargets, errThemes)
}

func (d *Desk) decoyPage(c *call) (any, error) {
	found, err := decoy.Get(c.read, c.id())
	if err != nil {
		return nil, err
	}
	calls, errCalls := callsOf(c, found.ID)
	mutes, errMutes := incident.Mutes(c.read, found.ID, d.DB.Now())
	return struct {
		Decoy decoy.Decoy
		callList
		muteList
	}{found, calls, muteList{mutes}}, cmp.Or(errCalls, errMutes)
}
