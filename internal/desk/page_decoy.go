package desk

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/dungeonq/dungeonq/internal/decoy"
	"github.com/dungeonq/dungeonq/internal/incident"
)

func (d *Desk) decoysPage(c *call) (any, error) {
	var v struct {
		decoyList
		targetList
		Themes []string
	}
	var errs [2]error
	v.decoyList, errs[0] = d.decoys(c)
	v.targetList, errs[1] = d.targets(c)
	for _, name := range slices.Sorted(maps.Keys(d.Presentations)) {
		if d.Planter != nil && !strings.Contains(name, "/") {
			v.Themes = append(v.Themes, name)
		}
	}
	return v, cmp.Or(errs[:]...)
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
